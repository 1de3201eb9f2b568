"""Problems on manifolds of matrices, each with a known optimum."""

REGISTRY = {
    "eigenspace": "eigenspace:eigenspace",
    "eigenspace-synthetic": "eigenspace:eigenspace_synthetic",
    "completion": "completion:completion",
    "precision": "symmetric_zoo:precision",
    "nearest-psd": "symmetric_zoo:nearest_psd",
    "nearest-isospectral": "symmetric_zoo:nearest_isospectral",
}
