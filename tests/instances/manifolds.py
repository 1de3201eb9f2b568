import numpy as np
import scipy.sparse

_INDEFINITE = scipy.sparse.diags_array(
    [np.ones(7), np.array([9.0, 8, 1, 0, -1, -2, 0, 1]), np.ones(7)], offsets=[-1, 0, 1]
)

INSTANCES = {
    "eigenspace-sparse": ("eigenspace", {"data": _INDEFINITE, "rank": 2}),
    "eigenspace-synthetic": ("eigenspace-synthetic[size=10,rank=2]", {}),
    "completion": ("completion[rows=12,columns=10,rank=2,observed=0.7]", {}),
    "precision": ("precision[size=4]", {}),
    "nearest-psd": ("nearest-psd[size=6,rank=2]", {}),
    "nearest-isospectral": ("nearest-isospectral[size=3]", {}),
}
