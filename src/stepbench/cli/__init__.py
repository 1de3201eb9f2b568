"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import gc
import pkgutil
import sys
from importlib import import_module

import typer

from stepbench.core.errors import InputError

app = typer.Typer(
    help="Benchmarks for nonconvex optimization.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
commands = import_module(f"{__name__}.commands")
for found in pkgutil.iter_modules(commands.__path__):
    app.command(found.name)(import_module(f"{commands.__name__}.{found.name}").command)


def main() -> None:
    gc.set_threshold(100_000)  # imports and tables make many objects, and hardly any cycles
    try:
        app(prog_name="stepbench")
    except InputError as error:
        print(f"stepbench: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError as error:  # NumPy's gives the size that it asked for
        print(f"stepbench: not enough memory. {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # or Python's exit searches all of pandas for cycles, several times
