"""What problems say of themselves, which each run stores as JSON."""

import json
from typing import Any

import pandas as pd


def problem_details(runs: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Each problem's details, from a run that left a trace if there is one."""
    chosen = runs.iterations.notna().groupby(runs.problem).idxmax()
    texts = runs.details[chosen].tolist()
    return dict(zip(chosen.index.tolist(), map(json.loads, texts), strict=True))
