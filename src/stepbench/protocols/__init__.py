"""What a problem is, and what it may offer to a solver: one module for each family."""
