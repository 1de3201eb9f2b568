"""Methods that use the Hessian, and SciPy's minimizers."""

REGISTRY = {
    "newton": "newton:newton",
    "levenberg-marquardt": "levenberg_marquardt:levenberg_marquardt",
    "trust-region": "trust_region:trust_region",
    "rlqn": "rlqn:rlqn",
    "newton-cg-rpcholesky": "newton_cg:newton_cg_rpcholesky",
    "scipy-lbfgs": "outside_scipy:scipy_lbfgs",
    "scipy-newton-cg": "outside_scipy:scipy_newton_cg",
    "scipy-trust-ncg": "outside_scipy:scipy_trust_ncg",
    "scipy-trust-krylov": "outside_scipy:scipy_trust_krylov",
    "scipy-trust-exact": "outside_scipy:scipy_trust_exact",
    "scipy-linear-cg": "outside_scipy:scipy_linear_cg",
}
