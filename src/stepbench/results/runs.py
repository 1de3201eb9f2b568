"""Measured runs, as DataFrames."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stepbench.core.errors import InputError, unknown_name
from stepbench.core.points import Point
from stepbench.core.specs import format_spec, parse_spec, short_name
from stepbench.core.status import KINDS, SUCCESSES
from stepbench.results.declared import Declared, declared_in, outdated
from stepbench.results.gaps import gaps, reference_values
from stepbench.results.provenance import SETTING, pooled_versions
from stepbench.results.saved_points import unpack_point
from stepbench.results.schema import stack
from stepbench.results.settings import with_settings
from stepbench.results.targets import Target, TargetLike, is_in_doubt, is_met

KEY = ["problem", "solver", "seed"]
_LEADING = [*KEY, "status", "message", "iterations", "seconds", "objective", "stationarity"]


class Runs:
    """Runs and their gaps. `stepbench.Results` adds the views."""

    def __init__(
        self, table: pa.Table, read_point: Callable[[str], bytes], whole: Runs | None = None
    ) -> None:
        """`whole` holds these runs and others, and gives the references."""
        self._table = stack([table])
        self._whole = whole
        self._read_point = read_point

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per run.

        Returns
        -------
        pandas.DataFrame
            Its names, `status`, last measures and counts, `gap`, settings and provenance.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("nmf-synthetic", ["hals", "mu"], seeds=2, iterations=3)
        >>> list(results.runs.status == "budget")
        [True, True, True, True]
        """
        last = self._gaps.groupby(self.checkpoints.run).last(skipna=False)
        runs = self._runs.assign(gap=last, reference=self._reference)
        runs = runs.drop(columns=["id", "settled", "remaining"], errors="ignore")
        leading = [*_LEADING, "gap"]
        return runs[[*leading, *runs.columns.drop(leading)]]

    @cached_property
    def traces(self) -> pd.DataFrame:
        """A row per checkpoint.

        Returns
        -------
        pandas.DataFrame
            Its clock, measures, `gap` and counts. `run` is the index of its run in `runs`.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("nmf-synthetic", ["hals", "mu"], seeds=2, iterations=3)
        >>> list(results.traces.query("run == 0").iteration)
        [0, 1, 2, 3]
        """
        keys = self._runs[KEY].take(self.checkpoints.run).reset_index(drop=True)
        return pd.concat([keys, self.checkpoints.assign(gap=self._gaps)], axis=1)

    @cached_property
    def checkpoints(self) -> pd.DataFrame:
        """`traces` without names and gaps, which take long to add to millions of rows.

        Returns
        -------
        pandas.DataFrame
            A row per checkpoint, in the order of `traces`.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("nmf-synthetic", ["hals", "mu"], seeds=2, iterations=3)
        >>> len(results.checkpoints)
        16
        """
        nested = self._table["trace"]
        if not len(rows := pc.list_flatten(nested)):
            columns = ["iteration", "seconds", "objective", "stationarity", "infeasibility"]
            return pd.DataFrame(columns=columns, dtype=float).assign(run=np.array([], int))
        frame = pa.Table.from_struct_array(rows).to_pandas(split_blocks=True)
        run = pc.list_parent_indices(nested).to_numpy()
        stale = {
            name: frame[name].mask(it[run]) for name, it in self._outdated.items() if name in frame
        }
        return frame.assign(run=run, **stale)

    @cached_property
    def references(self) -> pd.DataFrame:
        """The values from which gaps are measured.

        Returns
        -------
        pandas.DataFrame
            Per problem and variant: the `value`, whether it is the `known` optimum, its `basis`,
            and the `finest` gap that it supports.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("nmf-synthetic", ["hals", "mu"], seeds=2, iterations=3)
        >>> list(results.references.known)
        [False]
        """
        if self._whole is not None:
            return self._whole.references.loc[self._runs.problem.unique()]
        return reference_values(self._runs, self.checkpoints)

    @property
    def provenance(self) -> pd.DataFrame:
        """Where and with what these runs were measured.

        Returns
        -------
        pandas.DataFrame
            Each distinct machine, backend, dtype, thread count, commit and set of libraries.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("nmf-synthetic", ["hals", "mu"], seeds=2, iterations=3)
        >>> list(results.provenance.backend)
        ['numpy']
        """
        settings = self._runs[SETTING].assign(versions=pooled_versions(self._runs))
        return settings.drop_duplicates(ignore_index=True)

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of call that these runs count.

        Returns
        -------
        tuple of str
            Those of every problem, and then those that a problem declares. Each is a column.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("nmf-synthetic", ["hals", "mu"], seeds=2, iterations=3)
        >>> "gradients" in results.kinds
        True
        """
        own = pc.unique(pc.list_flatten(self._table["kinds"])).to_pylist()
        return tuple(dict.fromkeys([*KINDS, *own]))

    @cached_property
    def declared(self) -> Declared:
        """The numbers that problems, solvers and the user have added. Each is a metric.

        Returns
        -------
        Declared
            Their `columns`, and of which a higher or a lower value is `better`.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("nmf-synthetic", ["hals", "mu"], seeds=2, iterations=3)
        >>> "relative_error" in results.declared.columns
        True
        """
        traced = self._table.schema.field("trace").type.value_type.names
        return declared_in(self._runs, traced, self.kinds, self.whole._runs)

    def costs(self, metric: str, target: TargetLike = None) -> pd.Series:
        """What each run paid to reach a target.

        Parameters
        ----------
        metric : str
            A column of `traces`, such as `seconds`, `iterations` or a kind of call.
        target : float or str, optional
            A gap, or a level such as `"objective=58400"`. By default each problem's own gap.

        Returns
        -------
        pandas.Series
            Per run, the metric at the first feasible checkpoint that meets the target within the
            budget, even if the run failed later. It is infinite if there is none, and NaN if
            unknown, as are the seconds of a batched run, a gap to an unsettled reference, and a
            level of a number that this run lacks and others on its problem have.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("nmf-synthetic", ["hals", "mu"], seeds=2, iterations=3)
        >>> list(results.costs("iterations", target="objective=1e99"))
        [0.0, 0.0, 0.0, 0.0]
        """
        traces = self.checkpoints
        metric = "iteration" if metric == "iterations" else metric
        if metric not in (known := [*traces.columns, *self.kinds]):
            raise unknown_name("cost", metric, known)
        if (target := Target.parse(target, self.declared.higher)) not in self._arrivals:
            self._arrivals[target] = self._arrive(target)
        first, doubted = self._arrivals[target]
        costs = np.full(len(doubted), np.inf)
        costs[first] = traces[metric].to_numpy()[first.index] if metric in traces else np.nan
        return pd.Series(costs, name=metric).mask(doubted)

    def _arrive(self, target: Target | None) -> tuple[pd.Series, pd.Series]:
        """The run of each checkpoint that is its first at the target, and the runs in doubt."""
        runs, traces = self._runs, self.checkpoints
        is_late = traces.seconds > runs.budget_seconds.to_numpy()[traces.run]
        met = is_met(target, runs, traces, self._gaps) & np.isfinite(traces.objective) & ~is_late
        first = traces.run[met].drop_duplicates()
        doubted = runs.index.isin(first) & is_in_doubt(target, runs, self._finest)
        if target and target.measure != "gap":
            has_it = pd.Series(runs.index.isin(traces.run[traces[target.measure].notna()]))
            is_lacking = ~has_it & has_it.groupby(runs.problem).transform("any")
            doubted |= is_lacking & runs.status.isin(SUCCESSES)
        return first, doubted

    def select(self, problems: Any = None, solvers: Any = None) -> Self:
        """The runs of some problems or solvers.

        Parameters
        ----------
        problems, solvers : name, object or list of these, optional
            By default all.

        Returns
        -------
        Results
            Their gaps keep the references of the whole.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("nmf-synthetic", ["hals", "mu"], seeds=2, iterations=3)
        >>> results.select(solvers="mu")
        <2 runs of 1 solvers on 1 problems>
        """
        kept = self._named("problem", problems) & self._named("solver", solvers)
        if kept.all():
            return self
        if not kept.any():
            raise InputError("none of these solvers ran on these problems")
        chosen = type(self)(self._table.take(np.flatnonzero(kept)), self._read_point, self)
        chosen._runs = self._runs[kept].reset_index(drop=True)  # the whole's names and targets
        return chosen

    def point(self, problem: Any, solver: Any, seed: int = 0) -> Point:
        """The final point of a run made with `save_points`.

        Parameters
        ----------
        problem, solver : name or object
        seed : int

        Returns
        -------
        array or Blocks
            An array whose axes have names in the data is a DataFrame or a Series.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("nmf-synthetic", "hals", seeds=2, iterations=3, save_points=True)
        >>> W, H = results.point("nmf-synthetic", "hals", seed=1)
        >>> bool(W.min() >= 0)
        True
        """
        run = self._named("problem", problem) & self._named("solver", solver)
        files = self._runs.point[run & self._named("seed", seed)]
        if files.empty:
            raise InputError("this solver has no run on this problem with this seed")
        if len(files) > 1:
            names = self._runs.solver[files.index]
            files = files[names.isin(self._names("solver", solver))]
            if len(files) != 1:
                raise InputError(f"several runs fit; name one of {', '.join(map(repr, names))}")
        if not (file := files.iloc[0]):
            raise InputError("this run kept no point: it failed, or ran without save_points")
        return unpack_point(self._read_point(file))

    def _renamed(self, names: Mapping[str, str]) -> Self:
        """The same runs, to be shown under other names for their problems and solvers."""
        other, runs = type(self)(self._table, self._read_point, self), self._runs
        other._runs = runs.assign(problem=runs.problem.map(names), solver=runs.solver.map(names))
        other.references = self.references.rename(index=names, level="problem")
        other.declared, other.checkpoints = self.declared, self.checkpoints
        return other

    def _named(self, column: str, wanted: Any) -> pd.Series:
        """Which runs have this name, or one of these; None stands for all.

        A solver's own name also stands for each of its settings.
        """
        if wanted is None:
            return pd.Series(True, self._runs.index)
        return self._spellings(column).isin(self._names(column, wanted)).any(axis=1)

    def _names(self, column: str, wanted: Any) -> list[Any]:
        things = wanted if isinstance(wanted, list | tuple | set) else [wanted]
        names = [getattr(thing, "name", getattr(thing, "__name__", thing)) for thing in things]
        known = set(self._spellings(column).to_numpy().ravel())
        names = [own for name in names for own in ([name] if name in known else as_listed(name))]
        for name in set(names) - known:
            raise unknown_name(column, name, map(str, known))
        return names

    def _spellings(self, column: str) -> pd.DataFrame:
        return self._runs[[column, "solver_label"] if column == "solver" else [column]]

    @cached_property
    def _runs(self) -> pd.DataFrame:
        runs = self._table.drop_columns("trace").to_pandas()
        runs["kinds"] = [KINDS if kinds is None else tuple(kinds.tolist()) for kinds in runs.kinds]
        given = {"problem_label": runs.problem, "solver_label": runs.solver, "superseded": False}
        runs = with_settings(runs.assign(**{k: v for k, v in given.items() if k not in runs}))
        runs = runs.assign(**{k: runs[k].mask(v) for k, v in self._outdated.items() if k in runs})
        runs["family"] = runs.family.fillna(runs.problem_label)
        # A problem's default target may have changed between runs; all are held to the newest.
        return runs.assign(target=runs.groupby("problem").target.transform("last"))

    @property
    def whole(self) -> Runs:
        """All the runs from which these were chosen.

        Returns
        -------
        Results

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("nmf-synthetic", ["hals", "mu"], seeds=2, iterations=3)
        >>> results.select(solvers="mu").whole
        <4 runs of 2 solvers on 1 problems>
        """
        return self if self._whole is None else self._whole.whole

    @cached_property
    def _arrivals(self) -> dict[Target | None, tuple[pd.Series, pd.Series]]:
        """By target, what `_arrive` has found, which all costs share."""
        return {}

    @cached_property
    def _outdated(self) -> dict[str, np.ndarray]:
        own, every = (it._table.select(["problem", "metrics"]) for it in (self, self.whole))
        return outdated(own.to_pandas(), every.to_pandas())

    @cached_property
    def _finest(self) -> pd.Series:
        keys = ["problem", "variant"]
        return self._runs[keys].join(self.references.finest, on=keys).finest

    @cached_property
    def _gaps(self) -> pd.Series:
        return gaps(self._runs.assign(reference=self._reference), self.checkpoints)

    @cached_property
    def _reference(self) -> pd.Series:
        return self._runs.join(self.references.value, on=["problem", "variant"]).value

    def __repr__(self) -> str:
        problems, solvers = (self._runs[column].nunique() for column in ("problem", "solver"))
        return f"<{len(self._runs)} runs of {solvers} solvers on {problems} problems>"


def as_listed(spec: Any) -> list[Any]:
    """Each point of a spec as results name it: without its file, and with its options in order."""
    if not isinstance(spec, str):
        return [spec]
    name, grid = parse_spec(spec)
    return [options.get("label") or format_spec(short_name(name), options) for options in grid]
