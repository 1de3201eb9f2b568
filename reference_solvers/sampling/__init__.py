"""Methods that see one component of a finite sum at a time."""

REGISTRY = {
    "psgd": "psgd:psgd",
    "sag": "sag:sag",
    "mc-sag": "sag:mc_sag",
    "miso": "miso:miso",
    "rmiso": "miso:rmiso",
    "miso-mu": "miso_mu:miso_mu",
    "miso-mu-extrapolated": "miso_mu:miso_mu_extrapolated",
    "srmm": "running_means:srmm",
    "online-cp": "running_means:online_cp",
    "sklearn-sag": "outside_sklearn:sklearn_sag",
    "sklearn-saga": "outside_sklearn:sklearn_saga",
}
