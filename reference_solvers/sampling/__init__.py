"""Methods that see one component of a finite sum at a time.

Each file holds a solver, which settles the defaults, and beneath it the method itself as a plain
generator. On linear models the solver takes the same steps in a loop from `compiled`.
"""

REGISTRY = {
    "psgd": "psgd:psgd",
    "sag": "sag:sag",
    "mc-sag": "sag:mc_sag",
    "saga": "saga:saga",
    "svrg": "svrg:svrg",
    "heavy-ball": "heavy_ball:heavy_ball",
    "adagrad": "adagrad:adagrad",
    "adam": "adam:adam",
    "miso": "miso:miso",
    "rmiso": "miso:rmiso",
    "miso-mu": "miso_mu:miso_mu",
    "miso-mu-extrapolated": "miso_mu:miso_mu_extrapolated",
    "srmm": "srmm:srmm",
    "online-cp": "online_cp:online_cp",
    "sklearn-sag": "outside_sklearn:sklearn_sag",
    "sklearn-saga": "outside_sklearn:sklearn_saga",
}
