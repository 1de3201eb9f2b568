"""From names, specs and files to problems, solvers and trials."""
