from stepbench.tracking import Case

BOX = "box-quadratic"
VALLEY = "rosenbrock[size=30]"
LOW_RANK = "least-squares[rank=25]"
DECAYING = "least-squares[samples=300,features=600,spectrum=power,conditioning=1e5]"

CASES = [
    Case(BOX, "pgd", target=1e-3, budget=600),
    Case(BOX, "pgd-backtracking", target=1e-4, budget=400),
    Case(BOX, "pgd-momentum", target=1e-7, budget=250, timed=True),
    Case(BOX, "pgd-adaptive", target=1e-4, budget=400),
    Case(BOX, "frank-wolfe", target=0.05, budget=600),
    Case("ball-quadratic", "pgd-momentum", target=1e-6, budget=220),
    Case("simplex-quadratic", "pgd-momentum", target=1e-9, budget=200),
    Case("plateau", "pgd", target=0.9, budget=224),
    Case("saddle", "pgd", target=1e-3, budget=39),
    Case("quartic", "newton", target=1e-18, budget=35),
    Case(VALLEY, "levenberg-marquardt", target=5.0, budget=75),
    Case(VALLEY, "trust-region", target=10.0, budget=115, timed=True),
    Case(LOW_RANK, "rlqn", target=1e-9, budget=16, seeds=5, timed=True),
    Case(DECAYING, "newton-cg-rpcholesky[rank=64]", target=1e-10, budget=5, seeds=5, timed=True),
]
