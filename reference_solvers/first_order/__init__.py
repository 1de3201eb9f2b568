"""Methods that use the full gradient."""

REGISTRY = {
    "pgd": "pgd:pgd",
    "pgd-backtracking": "backtracking:pgd_backtracking",
    "pgd-momentum": "momentum:pgd_momentum",
    "pgd-adaptive": "adaptive:pgd_adaptive",
    "frank-wolfe": "frank_wolfe:frank_wolfe",
}
