"""Factorizations of matrices and tensors."""

REGISTRY = {
    "nmf": "nmf:nmf",
    "nmf-synthetic": "nmf_zoo:nmf_synthetic",
    "nmf-mnist": "nmf_zoo:nmf_mnist",
    "nmf-flat": "flat:nmf_flat",
    "cp": "cp:cp",
    "cp-synthetic": "cp_zoo:cp_synthetic",
    "cp-counts": "cp_zoo:cp_counts",
}
