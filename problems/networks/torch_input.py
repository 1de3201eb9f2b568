"""The user's own network, checked and put into minibatches."""

from typing import Any

import numpy as np
import scipy.sparse

from stepbench.core.errors import InputError
from stepbench.core.foreign import is_tensor, require, to_array
from stepbench.core.points import Array
from stepbench.options import BelowOne, Checked, Count, Natural
from stepbench.problems.inputs import check_finite, check_size, dense_copy
from stepbench.problems.labels import labels_as_classes
from stepbench.problems.networks.minibatches import Minibatches, batching, split
from stepbench.problems.sampling.samplers import SamplerName


def torch_problem(
    model: Any,
    loss: Any,
    data: Any,
    labels: Any,
    batch_size: Count = 32,
    holdout: BelowOne = 0.0,
    test_data: Any = None,
    test_labels: Any = None,
    sampler: SamplerName | None = None,
    graph: Any = None,
    optimum: Checked[float | None] = None,
    data_seed: Natural = 0,
) -> Minibatches:
    """Your own PyTorch module, loss and data, as a finite sum of minibatches.

    Minimize the mean of `loss(model()(data), labels)` over the module's parameters.

    `model()` builds the module, and `loss` is a mean. Consecutive rows form the minibatches. Either
    a random share `holdout` of the rows, or `test_data` and `test_labels`, give held-out scores.
    """
    require("torch")
    from stepbench.problems.networks.torch_checks import examined
    from stepbench.problems.networks.torch_sum import TorchSum

    if not callable(model):
        raise InputError(f"model must be a function that builds a module, not {model!r:.60}")
    if not callable(loss):
        raise InputError(f"loss must be a function of outputs and labels, not {loss!r:.60}")
    if isinstance(loss, type):
        raise InputError(f"loss is a class; write {loss.__name__}()")
    if (test_data is None) != (test_labels is None):
        raise InputError("give both test_data and test_labels, or neither")
    if holdout and test_data is not None:
        raise InputError("give holdout or test_data, not both")
    data, labels, held_out = _samples(data, "data"), _targets(labels, "labels"), None
    _check_lengths(data, labels, "")
    if test_data is not None:
        held_out = _samples(test_data, "test_data"), _targets(test_labels, "test_labels")
        _check_lengths(*held_out, "test_")
        if held_out[0].shape[1:] != data.shape[1:]:
            raise InputError(f"test_data has shape {held_out[0].shape}, but data {data.shape}")
    labels, held_out = _coded(labels, held_out)
    if holdout:
        train, test = split(len(data), holdout, np.random.default_rng(data_seed))
        data, labels, held_out = data[train], labels[train], (data[test], labels[test])
    problem = TorchSum(
        make_module=model,
        loss=loss,
        data=data,
        labels=labels,
        held_out=held_out,
        optimum=optimum,
        **batching(len(data), batch_size, sampler, graph),
    )
    treatment = examined(problem)
    return problem.changed(note=treatment, treatment=treatment)


def _as_array(given: Any, what: str) -> Any:
    if not (isinstance(given, list) or hasattr(given, "shape")):
        raise InputError(
            f"{what} must be one array or tensor of all samples, not a {type(given).__name__}"
        )
    if scipy.sparse.issparse(given):
        check_size(f"{what}, made dense,", *given.shape)
        return given.toarray()
    return to_array(given.to_dense() if is_tensor(given) else given)


def _samples(given: Any, what: str) -> Array:
    """A copy in float64; or in int64 or bool, as an embedding or a mask needs."""
    given = _as_array(given, what)
    array = dense_copy(given, what)
    if not (array.ndim and array.size):
        raise InputError(f"{what} must have a row per sample, not the shape {array.shape}")
    check_finite(array, what, labelled=given)
    kind = np.asarray(given).dtype.kind
    return array.astype(np.int64 if kind in "iu" else bool if kind == "b" else np.float64)


def _targets(given: Any, what: str) -> Array:
    """Numbers as `_samples` gives them, and words as they are."""
    words = np.asarray(given := _as_array(given, what))
    is_text = words.dtype.kind in "OU" and any(isinstance(word, str) for word in words.flat)
    return np.asarray(given, object) if is_text else _samples(given, what)


def _coded(
    labels: Array, held_out: tuple[Array, Array] | None
) -> tuple[Array, tuple[Array, Array] | None]:
    """Words become 0, 1, ... in sorted order, alike in both parts."""
    parts = [labels, held_out[1]] if held_out else [labels]
    if all(part.dtype != object for part in parts):
        return labels, held_out
    _, codes = labels_as_classes(np.concatenate(parts), sum(map(len, parts)))
    return codes[: len(labels)], held_out and (held_out[0], codes[len(labels) :])


def _check_lengths(data: Array, labels: Array, prefix: str) -> None:
    if len(data) != len(labels):
        raise InputError(
            f"there are {len(labels):,} {prefix}labels, but {prefix}data has {len(data):,} rows"
        )
