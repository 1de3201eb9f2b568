INSTANCES = {
    "smf-plain": (
        "smf",
        {
            "data": [[1, 0, 2], [0, 3, 1], [2, 2, 0], [4, 1, 1]],
            "labels": [0, 1, 1, 0],
            "rank": 2,
            "intercept": False,
        },
    ),
    "smf-synthetic": ("smf-synthetic[samples=40,features=6,classes=3,model=h,ridge=0.1]", {}),
    "smf-mnist": ("smf-mnist[samples=20]", {}),
    "smf-cancer": ("smf-cancer[folds=2]", {}),
    "smf-simulated-text": (
        "smf-simulated-text[documents=40,words=30,covariates=2,positives=0.2,rank=2,nonnegative=true]",
        {},
    ),
}
