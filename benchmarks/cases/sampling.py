from functools import partial

from stepbench.tracking import Case

DENSE = "logistic-synthetic[samples=5000,features=100,ridge=2e-05]"
SPARSE = "logistic-synthetic[samples=5000,features=5000,density=0.004,ridge=2e-05]"
LASSO = "logistic-synthetic[samples=5000,features=100,l1=0.002]"
SPARSE_LASSO = "logistic-synthetic[samples=5000,features=5000,density=0.004,l1=5e-05]"
LONELY = "logistic-graph[graph=lonely]"

ridge_case = partial(Case, budget=170_000, stride=2500, seeds=8)
graph_case = partial(Case, LONELY, budget=20_000, stride=200, seeds=8)

CASES = [
    ridge_case(DENSE, "sag", target=0.395246, timed=True),
    ridge_case(SPARSE, "sag", target=0.330306, timed=True),
    ridge_case(DENSE, "miso-mu", target=0.39526, timed=True),
    ridge_case(SPARSE, "miso-mu", target=0.330304),
    ridge_case(DENSE, "miso-mu-extrapolated", target=0.39526),
    ridge_case(DENSE, "psgd", target=0.412),
    ridge_case(DENSE, "saga", target=0.39526, timed=True),
    ridge_case(DENSE, "svrg", target=0.39526),
    ridge_case(DENSE, "heavy-ball", target=0.412),
    ridge_case(DENSE, "adagrad", target=0.412),
    ridge_case(DENSE, "adam", target=0.412, timed=True),
    graph_case("miso", target=0.6151198, timed=True),
    graph_case("rmiso", target=0.6151198),
    graph_case("rmiso[variant=radius,radius=0.01]", target=0.6151198),
    graph_case("mc-sag", target=0.6151198),
    Case("tail-bowl", "srmm", target=17.8, budget=20_000, stride=200, seeds=8),
    Case("logistic-mnist[samples=500]", "pgd-momentum", target=0.4492, budget=80),
    Case("logistic-mnist[samples=500,l1=0.001]", "pgd-momentum", target=0.4525, budget=120),
    Case("logistic-mnist[samples=1000,l1=0.0001]", "prox-newton", target=0.22752, budget=8),
    Case(SPARSE_LASSO, "prox-newton", target=0.45952, budget=8, timed=True),
    ridge_case(LASSO, "saga", target=0.6128, budget=60_000),
    Case("cp-stream[stay=0.5]", "online-cp", target=0.02, budget=200, stride=5, seeds=4),
    Case(
        "nmf-graph[nodes=10,images=2,rank=5,sampler=cyclic]",
        "miso",
        target=20.45,
        budget=120,
        stride=5,
        timed=True,
    ),
]
