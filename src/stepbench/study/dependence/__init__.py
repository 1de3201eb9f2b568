"""What a run depends on, which decides whether a stored one still holds."""
