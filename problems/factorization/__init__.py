"""Nonnegative factorizations under the squared error."""

REGISTRY = {
    "nmf": "nmf:nmf",
    "nmf-synthetic": "nmf_zoo:nmf_synthetic",
    "nmf-mnist": "nmf_zoo:nmf_mnist",
}
