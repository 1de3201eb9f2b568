from stepbench.tracking import Case

SMALL = "nmf-synthetic[samples=100,features=60]"

CASES = [
    Case("cp-synthetic", "hals", target=110, budget=70, timed=True),
    Case("cp-synthetic", "hals-extrapolated", target=93.5, budget=30),
    Case("cp-synthetic[shape=(20,15,12,10)]", "hals", target=8.13, budget=50),
    Case("cp-synthetic[holdout=0.3]", "hals", target=100, budget=50, timed=True),
    Case("cp-synthetic[nonnegative=false]", "als", target=94, budget=60, timed=True),
    Case("cp-synthetic[nonnegative=false,holdout=0.3]", "als-extrapolated", target=65.3, budget=36),
    Case("cp-counts", "mu", target=67_517, budget=18, timed=True),
    Case("nmf-synthetic[loss=kl]", "mu", target=2000, budget=70, timed=True),
    Case("nmf-synthetic[loss=kl]", "mu-warm", target=336, budget=50),
    Case("nmf-mnist[samples=1000,loss=kl]", "mu-warm", target=45_500, budget=60),
    Case("nmf-flat", "bcd-dr", target=1e-9, budget=24),
    Case(SMALL, "bcd", target=7.5, budget=45),
    Case(SMALL, "bcd[inner=exact]", target=4.5, budget=40),
    Case(SMALL, "bmm", target=7.5, budget=50),
    Case(SMALL, "bcd-dr", target=7.5, budget=50),
    Case(SMALL, "bmm-dr", target=7.5, budget=50),
    Case(SMALL, "bcd-dr[inner=sweeps]", target=4.5, budget=40),
]
