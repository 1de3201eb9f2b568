"""Compiled arithmetic that problems and solvers share."""
