from scipy.optimize import rosen, rosen_der, rosen_hess

INSTANCES = {
    "function": (
        "function",
        {"objective": rosen, "gradient": rosen_der, "hessian": rosen_hess, "start": [-1.2, 1]},
    ),
    "s2mpj": ("s2mpj[name=HS4]", {}),
    "box-quadratic": ("box-quadratic[size=8]", {}),
    "ball-quadratic": ("ball-quadratic[size=8]", {}),
    "simplex-quadratic": ("simplex-quadratic[size=8]", {}),
    "least-squares": ("least-squares[samples=12,features=40,rank=5,conditioning=100]", {}),
    "rosenbrock": ("rosenbrock", {}),
    "quartic": ("quartic[size=3]", {}),
    # Inside the well: on the plain, Newton's method rightly goes uphill.
    "plateau": ("plateau[size=3,distance=0.4]", {}),
    # Nearer the ridge, rounding decides whether the Hessian plus the identity is definite.
    "saddle": ("saddle[size=3,offset=0.01]", {}),
}
