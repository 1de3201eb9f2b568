from stepbench.tracking import Case

MNIST = "nmf-mnist[samples=1000]"
PENALIZED = "nmf-mnist[samples=1000,l1=0.5,l2=0.1]"

# Each target takes its solver some tens of iterations, so that a rise of 5% shows, and each
# budget ends while the objective still falls, so that the accuracy reached shows a change.
CASES = [
    Case(MNIST, "pgd", target=14_000, budget=150, timed=True),
    Case(MNIST, "block-pgd", target=14_000, budget=150),
    Case(MNIST, "adaptive-bcd", target=12_350, budget=150, timed=True),
    Case(MNIST, "ipalm", target=11_800, budget=100),
    Case(MNIST, "mu", target=12_250, budget=150, timed=True),
    Case(MNIST, "hals", target=11_600, budget=150, timed=True),
    Case(MNIST, "hals-extrapolated", target=11_450, budget=70),
    Case(MNIST, "hals", target=11_600, budget=150, dtype="float32"),
    Case("nmf-synthetic", "hals", target=66.5, budget=45),
    Case(PENALIZED, "hals", target=13_250, budget=60, timed=True),
    Case(PENALIZED, "hals-extrapolated", target=13_250, budget=40),
    Case("nmf-mnist[samples=1000,l1=0.5]", "adaptive-bcd", target=14_500, budget=100),
    Case("nmf-mnist[samples=1000,start=nndsvd]", "hals", target=11_680, budget=60),
    Case("nmf-synthetic[loss=kl,l1=0.5]", "mu-warm", target=2000, budget=50),
    Case("cp-synthetic[nonnegative=false,l1=0.1,start=nndsvd]", "auto", target=134.5, budget=32),
]
