"""Views of results: statistics, tables, figures and the HTML report."""
