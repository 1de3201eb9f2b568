import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from stepbench.cli.commands.fit import MODEL_FILE
from stepbench.core.errors import InputError


def command(
    model: Annotated[Path, Argument(help="The folder that `stepbench fit` wrote.")],
    data: Annotated[
        str,
        Argument(metavar="FILE", help="As in new.csv, or new.csv[samples=columns]."),
    ],
) -> None:
    """Print each new sample's predicted label and the probability of every label, as CSV."""
    import pandas as pd
    from scipy.special import expit

    from stepbench.catalog.data_files.dataset import read_dataset
    from stepbench.catalog.data_files.layout import Layout
    from stepbench.core.specs import parse_spec
    from stepbench.problems.supervised.fitted import FAR, Fitted
    from stepbench.reports.escaping import spreadsheet_frame

    fitted = Fitted.load(model / MODEL_FILE if model.is_dir() else model)
    file, layout = data, Layout()
    if not Path(data).exists():
        file, grid = parse_spec(data)
        if len(grid) > 1:
            raise InputError(f"{data} is a grid; write several values in parentheses, as (a,b)")
        layout = Layout.of(grid[0])
    new = read_dataset(file, layout, None, fitted.covariates, features=fitted.features)
    print(new.describe(), file=sys.stderr)

    samples = pd.Index(new.names.samples or range(1, new.data.shape[0] + 1), name="sample")
    names = [f"P({label})" for label in fitted.classes]
    prediction = fitted.prediction(new.data, new.covariates)
    table = pd.DataFrame(prediction.probabilities, samples, names)
    table.insert(0, "predicted", prediction.labels)
    if len(far := samples[prediction.is_far]):
        print(
            f"Warning: {len(far):,} of {len(samples):,} samples, first {far[0]}, are over {FAR} "
            "times as large as any in training. Are they in other units, or not logarithms?",
            file=sys.stderr,
        )
    if fitted.cut:
        print(
            f"{fitted.classes[1]} is predicted where {names[1]} exceeds {expit(fitted.cut):.3g}.",
            file=sys.stderr,
        )
    spreadsheet_frame(table).to_csv(sys.stdout, lineterminator="\n")
