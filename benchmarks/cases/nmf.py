from stepbench.tracking import Case

MNIST = "nmf-mnist[samples=1000]"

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
]
