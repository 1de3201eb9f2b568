import scipy.sparse

INSTANCES = {
    "nmf-sparse": (
        "nmf",
        {"data": scipy.sparse.random_array((40, 30), density=0.3, rng=0), "rank": 3},
    ),
    "nmf-synthetic": ("nmf-synthetic[samples=30,features=20,rank=5]", {}),
    "nmf-gaps": ("nmf-synthetic[samples=12,features=9,rank=2,density=1,holdout=0.2]", {}),
    "nmf-mnist": ("nmf-mnist[samples=70,rank=3]", {}),
}
