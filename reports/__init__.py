"""Views of results: statistics and tables."""
