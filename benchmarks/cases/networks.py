from functools import partial

from stepbench.tracking import Case

small_case = partial(Case, budget=200, stride=8, seeds=4)

CASES = [
    small_case("mlp-mnist[samples=1000]", "adam", target=0.25, timed=True),
    small_case("orthogonal-mnist[samples=1000]", "saga", target=0.55),
]
