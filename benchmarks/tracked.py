"""What asv records for each case."""

from stepbench.gate.suite import asv_suite

from .cases import CASES

# asv picks a parameter by position, so the list must not come from the measured commit.
_CALLS = [
    "values",
    "gradients",
    "projections",
    "blocks",
    "component_gradients",
    "hessian_products",
    "block_gradients",
]

Cases = asv_suite(CASES.values(), calls=_CALLS)
