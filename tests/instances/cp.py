import numpy as np

INSTANCES = {
    "cp-order-4": ("cp", {"data": np.random.default_rng(0).random((4, 3, 5, 2)), "rank": 3}),
    "cp-synthetic": ("cp-synthetic[shape=(8,7,6),rank=2]", {}),
    "cp-signed": ("cp-synthetic[shape=(5,4,3),rank=2,nonnegative=false]", {}),
    "cp-counts": ("cp-counts[shape=(5,4,3),rank=2,events=60,spread=2]", {}),
    "nmf-flat": ("nmf-flat[samples=12,features=9,rank=3,decay=1]", {}),
}
