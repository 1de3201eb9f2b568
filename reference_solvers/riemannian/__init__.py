"""Methods that move on a manifold by retractions."""

REGISTRY = {
    "rgd": "rgd:rgd",
    "inexact-rgd": "rgd:inexact_rgd",
    "rgd-bb": "barzilai_borwein:rgd_bb",
    "lanczos": "lanczos:lanczos",
    "als-relaxed": "als:als_relaxed",
    "pymanopt-sd": "outside_pymanopt:pymanopt_sd",
    "pymanopt-cg": "outside_pymanopt:pymanopt_cg",
    "pymanopt-tr": "outside_pymanopt:pymanopt_tr",
}
