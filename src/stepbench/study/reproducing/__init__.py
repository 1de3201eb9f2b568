"""Run a stored study again, and compare."""
