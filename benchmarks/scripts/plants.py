"""The changes that `planted.py` commits, each with the case that it touches."""

from dataclasses import dataclass
from textwrap import dedent, indent

HALS = "hals on nmf-mnist[samples=1000]"
SAG = "sag on logistic-synthetic[samples=5000,features=100,ridge=2e-05]"
WALK = "miso on logistic-graph[graph=lonely]"


@dataclass(frozen=True)
class Plant:
    """`edits` are (file, old text, new text). Only a `timed` plant needs a quiet machine."""

    case: str
    edits: list[tuple[str, str, str]]
    timed: bool = False
    trials: int = 20


def _in_hals(loop: str, *, timed: bool = False, trials: int = 3) -> Plant:
    """Put code between the solver's `points` and the driver."""
    header = "import itertools, time\nimport numpy as np\n"
    points = "points = cycle(problem, x, partial(sweep_columns, problem.backend))\n"
    old = "    yield from cycle(problem, x, partial(sweep_columns, problem.backend))\n"
    file = "reference_solvers/block/hals.py"
    body = indent(points + dedent(loop), "    ")
    return Plant(
        HALS, [(file, old, body), (file, "def hals(", header + "def hals(")], timed, trials
    )


def _at_iteration_20(statement: str) -> Plant:
    return _in_hals(f"""
        yield from itertools.islice(points, 20)
        {statement}
        yield from points""")


def _slower(share: float) -> Plant:
    spin = f"""
        while True:
            began = time.process_time()
            x = next(points)
            end = began + {1 + share} * (time.process_time() - began)
            while time.process_time() < end:
                pass
            yield x"""
    return _in_hals(spin, timed=True, trials=20)


_KERNELS = "src/stepbench/sparse_products.py"
_GATHER = "        for i in range(len(starts) - 1):\n            total ="
_GATHER_AGAIN = """\
        rows = len(starts) - 1
        for step in range(rows + int(0.8 * rows)):
            i = step if step < rows else step - rows
            total ="""
_STREAMS = ("src/stepbench/stepping.py", "spawn_key=[_STREAMS.index(purpose)]")
_REORDER = (*_STREAMS, "spawn_key=[_STREAMS.index(purpose) + 9 * (purpose != 'start')]")
_WASTE_VISITS = (
    "reference_solvers/sampling/engine.py",
    "problem.visits() if",
    "(drawn := problem.visits())[: round(len(drawn) / 1.2)] if",
)

#: Applied to the base as well, so that each trial has seeds of its own.
FRESH_SEEDS = (
    "src/stepbench/stepping.py",
    "SeedSequence(seed,",
    "SeedSequence(seed + 1000 * int(__import__('os').environ['PLANTED_SEEDS']),",
)

PLANTS = {
    "comment": Plant(HALS, [(_KERNELS, _GATHER, f"        # a comment\n{_GATHER}")], timed=True),
    "5% more iterations": _in_hals("""
        for count, x in enumerate(points):
            yield from [x] * (2 if count % 20 == 19 else 1)"""),
    "10% more memory": _in_hals("""
        held = np.ones(267_000, np.uint8)
        yield from points"""),
    "worse answer": _in_hals("""
        for x in itertools.islice(points, 100):
            yield x
        yield from itertools.repeat(x)"""),
    "NaN": _at_iteration_20("yield from itertools.repeat(x * np.nan)"),
    "crash": _at_iteration_20("__import__('ctypes').string_at(0)"),
    "hang": _at_iteration_20("time.sleep(10**6)"),
    "25% slower": _slower(0.25),
    "25% slower in a kernel": Plant(
        HALS,
        [
            (_KERNELS, _GATHER, _GATHER_AGAIN),
            (_KERNELS, "load_strip(out, i, 0, width)", "load_strip(out, i, 0, width) * 0.0"),
        ],
        timed=True,
    ),
    "10% slower": _slower(0.1),
    "reordered draws, iid": Plant(SAG, [_REORDER]),
    "reordered draws, walk": Plant(WALK, [_REORDER]),
    "20% more visits, iid": Plant(SAG, [_REORDER, _WASTE_VISITS]),
    "20% more visits, walk": Plant(WALK, [_REORDER, _WASTE_VISITS]),
    "easier problem": Plant(
        HALS,
        [("problems/factorization/nmf_zoo.py", "nmf(mnist()[0]", "nmf(0.99 * mnist()[0]")],
        trials=3,
    ),
}
