"""A results folder of any size, for timing the views of it."""

from pathlib import Path

import numpy as np
import pyarrow as pa

import stepbench as sb
from stepbench.measure.budget import checkpoints
from stepbench.results import schema, store


def simulate(folder: Path, problems: int, solvers: int, seeds: int) -> None:
    """Copy one real run under many names, with random rates of decay at 45 checkpoints."""
    template = folder.with_name("template")
    sb.run("nmf-synthetic[samples=20,features=10,rank=2]", "mu", seeds=1, out=template)
    rng, count = np.random.default_rng(0), problems * solvers * seeds
    problem, solver, seed = np.unravel_index(np.arange(count), (problems, solvers, seeds))
    iteration = np.array([0, *checkpoints(500)])
    rate = rng.uniform(0.8, 2.5, (problems, solvers))[problem, solver] * rng.lognormal(
        0, 0.1, count
    )
    decay = (1.0 + iteration) ** -rate[:, None]
    table = schema.stack([store.read_folder(template)]).take(np.zeros(count, int))
    fields = [field.name for field in table["trace"].type.value_type]
    trace = dict.fromkeys(fields, np.tile(iteration, count)) | {
        "seconds": np.outer(rng.lognormal(-7, 0.3, count), iteration).ravel(),
        "objective": 1 + decay.ravel(),
        "stationarity": np.sqrt(decay).ravel(),
        "infeasibility": np.zeros(decay.size),
        "on_grid": np.ones(decay.size),
    }
    rows = pa.StructArray.from_arrays(list(trace.values()), list(trace))
    columns = {
        "problem": [f"problem-{at}" for at in problem],
        "solver": [f"solver-{at}" for at in solver],
        "seed": seed,
        "optimum": np.ones(count),
        "id": [f"{at:016x}" for at in range(count)],
        "trace": pa.ListArray.from_arrays(np.arange(count + 1) * len(iteration), rows),
    }
    for name, values in columns.items():
        table = table.drop_columns(name).append_column(name, pa.array(values))
    with store.open_folder(folder) as writer:
        writer.add(table)
