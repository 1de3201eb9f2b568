"""One run: its clock, its counts, its referee and its status."""
