INSTANCES = {
    "logistic": (
        "logistic",
        {"data": [[1, 0.5], [0.2, -1], [-1, 0.3], [0.4, 0.4]], "labels": list("abba")},
    ),
    "logistic-sparse": (
        "logistic-synthetic[samples=12,features=9,density=0.4,sampler=reshuffle]",
        {},
    ),
    "logistic-mnist": ("logistic-mnist[samples=6]", {}),
    "logistic-graph": ("logistic-graph[graph=lonely,nodes=5,rows=3,features=4]", {}),
    "tail": ("tail", {}),
    "tail-bowl": ("tail-bowl[nodes=4,dimension=3,sampler=metropolis]", {}),
    "nmf-graph": ("nmf-graph[nodes=3,images=1,rank=2]", {}),
    "cp-stream": ("cp-stream[shape=(4,3),rank=2,slices=4,stay=0.2]", {}),
}
