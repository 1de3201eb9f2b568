"""Methods that update one block at a time, in order, each seeing the newest others."""

REGISTRY = {
    "block-pgd": "gradient:block_pgd",
    "adaptive-bcd": "gradient:adaptive_bcd",
    "ipalm": "ipalm:ipalm",
    "mu": "mu:mu",
    "mu-warm": "mu_warm:mu_warm",
    "hals": "hals:hals",
    "hals-extrapolated": "hals_extrapolated:hals_extrapolated",
    "als": "als:als",
    "als-extrapolated": "als:als_extrapolated",
    "bcd": "majorization:bcd",
    "bmm": "majorization:bmm",
    "bcd-dr": "majorization:bcd_dr",
    "bmm-dr": "majorization:bmm_dr",
    "tensorly-hals": "outside_tensorly:tensorly_hals",
    "tensorly-mu": "outside_tensorly:tensorly_mu",
    "tensorly-als": "outside_tensorly:tensorly_als",
    "pyttb-als": "outside_pyttb:pyttb_als",
    "pyttb-apr": "outside_pyttb:pyttb_apr",
    "sklearn-cd": "outside_sklearn:sklearn_cd",
    "sklearn-mu": "outside_sklearn:sklearn_mu",
}
