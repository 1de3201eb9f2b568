from stepbench.stepping import Trial


def value_at_gap(entrant: Trial, gap: float, optimum: float | None = None) -> float:
    """The objective that leaves this share of the way from the start to the optimum."""
    best = entrant.problem.optimum if optimum is None else optimum
    assert best is not None
    return best + gap * (entrant.problem.measure(entrant.start)["objective"] - best)
