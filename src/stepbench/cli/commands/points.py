import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stepbench.cli.commands.table import Superseded
from stepbench.core.errors import InputError


def command(
    folder: Annotated[Path, Argument(help="Results made with --save-points.")] = Path("results"),
    out: Annotated[Path, Option(help="The folder to write to.")] = Path("points"),
    superseded: Superseded = False,
) -> None:
    """Write the saved points as CSV files, with the data's names."""
    import pandas as pd

    from stepbench.reports.escaping import spreadsheet_frame
    from stepbench.reports.views import load
    from stepbench.results.saved_points import unpack_blocks
    from stepbench.results.store import point_reader

    runs = load(folder, superseded=superseded).runs
    if (runs := runs[runs.point != ""]).empty:
        raise InputError(f"{folder} holds no points; run with --save-points")
    for run in runs.itertuples():
        # The digest keeps apart names that differ only in what a file name cannot hold.
        name = re.sub(r"[^\w=.-]+", "_", f"{run.problem} {run.solver}")[:150]
        stem = f"{name}_seed{run.seed}_{Path(run.point).stem[:6]}"
        for block, values in unpack_blocks(point_reader(folder)(run.point)).items():
            frame = spreadsheet_frame(pd.DataFrame(values))
            try:
                out.mkdir(parents=True, exist_ok=True)
                frame.to_csv(file := out / f"{stem}_{block}.csv")
            except OSError as error:
                raise InputError(f"cannot write to {out}: {error.strerror}") from None
            print(file)
