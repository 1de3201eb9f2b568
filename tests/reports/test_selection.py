import json

import numpy as np
import pandas as pd
import pytest

from stepbench.reports.selection import rank_settings, selection_tables
from tests.reports.fabricated import results_of, run


def scored(xi, score, fold=0, label=None, family="smf"):
    return run(
        label or f"{family}[xi={xi}]",
        "s",
        fold,
        1,
        variant=fold,
        family=family,
        kinds=["gradients"],
        problem_options=json.dumps({"xi": xi}),
        measures={"f_score": score, "accuracy": score},
    )


def ranked(by_setting):
    records = [
        scored(xi, score, fold)
        for xi, scores in by_setting.items()
        for fold, score in enumerate(scores)
    ]
    return rank_settings(results_of(records))


def test_the_winners_score_comes_from_folds_that_did_not_choose_it():
    found = ranked({1: [0.6, 0.6, 0.6], 2: [1.0, 0.5, 0.5]})
    assert list(found.setting) == ["xi=2", "xi=1"]
    # Without its lucky fold, xi=2 loses; with it, it wins and then scores 0.5.
    assert found.fair_f_score[0] == pytest.approx((0.6 + 0.5 + 0.5) / 3)
    assert np.isnan(found.fair_f_score[1])


def test_picking_the_best_of_many_useless_settings_earns_nothing():
    rng = np.random.default_rng(0)
    winners = pd.DataFrame(ranked(dict(enumerate(rng.random((20, 3))))).iloc[0] for _ in range(40))
    assert winners.f_score.mean() > 0.75
    assert winners.fair_f_score.mean() == pytest.approx(0.5, abs=0.1)


def test_labels_neither_hide_a_grid_nor_make_one():
    records = [scored(1, 0.6, label="weak"), scored(2, 0.9, label="strong")]
    found = rank_settings(results_of([*records, scored(3, 1.0, label="smf[xi=3]", family="mine")]))
    assert found[["problem", "setting"]].to_numpy().tolist() == [["smf", "xi=2"], ["smf", "xi=1"]]


def test_a_holdout_ranks_the_ranks():
    def held_out(rank, seed, error):
        options = json.dumps({"rank": rank})
        measures = {"holdout_error": error}
        own = {"family": "nmf", "kinds": ["gradients"], "problem_options": options}
        return run(f"nmf[rank={rank}]", "s", seed, 1, measures=measures, **own)

    errors = {2: [0.5, 0.6, 0.1], 3: [0.2, 0.3, 0.9], 4: [0.4, 0.4, 0.4]}
    records = [held_out(rank, *pair) for rank in errors for pair in enumerate(errors[rank])]
    (table,) = selection_tables(results_of(records))
    assert [(row[1], row[2].order, row[2].bold) for row in table.rows] == [
        ("rank=3", 0.3, True),
        ("rank=4", 0.4, False),
        ("rank=2", 0.5, False),
    ]
