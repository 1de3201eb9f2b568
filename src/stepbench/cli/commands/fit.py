from pathlib import Path
from typing import Annotated

from typer import Option

from stepbench.core.errors import InputError

MODEL_FILE = "model.json"


def command(
    problem: Annotated[
        str, Option("--problem", "-p", metavar="SPEC", help="An SMF problem; its folds are joined.")
    ],
    solver: Annotated[str, Option("--solver", "-s", metavar="SPEC", help="As for run.")],
    iterations: Annotated[int | None, Option(help="Budget.  [default: the problem's]")] = None,
    seed: Annotated[int, Option(help="Fixes the start.")] = 0,
    top: Annotated[int, Option(min=1, help="How many features of each factor to list.")] = 10,
    out: Annotated[Path, Option(help="The folder for the model.")] = Path("model"),
) -> None:
    """Fit a classifier on all samples, save it, and list the top features of each factor."""
    from stepbench.catalog import names as catalog
    from stepbench.catalog.trials import solve
    from stepbench.core.status import SUCCESSES
    from stepbench.problems.supervised.classifier import SMF
    from stepbench.reports.escaping import spreadsheet_frame

    given = catalog.problem(problem)
    if not isinstance(given, SMF):
        raise InputError(
            f"{given.name} is no SMF problem; for its factors, use run --save-points and points"
        )
    whole = given.without_folds()
    run = solve(whole, solver, seed=seed, iterations=iterations)
    if run.status not in SUCCESSES:
        raise InputError(f"{solver} ended as {run.status}, so there is no model: {run.message}")
    features = whole.top_features(run.point, top)
    try:
        out.mkdir(parents=True, exist_ok=True)
        whole.fitted(run.point).save(out / MODEL_FILE)
        spreadsheet_frame(features).to_csv(out / "top_features.csv", index=False)
    except OSError as error:
        raise InputError(f"cannot write to {out}: {error.strerror}") from None
    print(features.to_string(index=False, float_format="{:.3g}".format))
    print(f"Fitted on {len(whole.labels):,} samples, and saved in {out}.")
