from stepbench.tracking import Case

EIGENSPACE = "eigenspace-synthetic[size=300,spectrum=power]"  # its optimum is -2.28333...

CASES = [
    Case(EIGENSPACE, "rgd", target=-2.28, budget=200),
    Case(EIGENSPACE, "inexact-rgd", target=-2.28, budget=250, seeds=5),
    Case(EIGENSPACE, "rgd-bb", target=-2.28333, budget=27, timed=True),
    Case(EIGENSPACE, "lanczos", target=-2.283333333, budget=4, timed=True),
    Case("completion", "als-relaxed", target=1e-12, budget=12, timed=True),
    Case("completion", "rgd-bb", target=1e-12, budget=36, timed=True),
    Case("completion[rows=60,columns=60,rank=3,observed=0.5]", "pgd", target=1e-6, budget=80),
    Case("precision", "rgd[step=0.2]", target=22.94, budget=40),
    Case("nearest-psd", "rgd", target=8.1739131, budget=130),
    Case("nearest-isospectral", "rgd", target=5.937501, budget=130),
]
