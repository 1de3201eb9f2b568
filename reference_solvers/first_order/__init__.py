"""Methods that use the full gradient."""

REGISTRY = {
    "pgd": "pgd:pgd",
}
