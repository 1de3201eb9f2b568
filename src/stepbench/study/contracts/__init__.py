"""What `stepbench check` asks of a solver or a problem."""
