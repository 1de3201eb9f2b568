import numpy as np
import scipy.sparse

_COUNTS = scipy.sparse.coo_array(np.random.default_rng(0).poisson(1.0, (5, 4, 3)))

INSTANCES = {
    "cp-order-4": ("cp", {"data": np.random.default_rng(0).random((4, 3, 5, 2)), "rank": 3}),
    "cp-synthetic": ("cp-synthetic[shape=(8,7,6),rank=2]", {}),
    "cp-signed": ("cp-synthetic[shape=(5,4,3),rank=2,nonnegative=false]", {}),
    "cp-counts": ("cp", {"data": _COUNTS, "rank": 2, "loss": "kl"}),
    "nmf-flat": ("nmf-flat[samples=12,features=9,rank=3,decay=1]", {}),
}
