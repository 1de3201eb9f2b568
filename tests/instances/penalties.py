INSTANCES = {
    "logistic-l1": ("logistic-synthetic[samples=12,features=9,l1=0.01]", {}),
    "nmf-penalized": ("nmf-synthetic[samples=12,features=9,rank=3,l1=0.02,l2=0.01]", {}),
    "cp-signed-l1": (
        "cp-synthetic[shape=(5,4,3),rank=2,nonnegative=false,l1=0.01,start=nndsvd]",
        {},
    ),
}
