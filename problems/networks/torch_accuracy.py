"""Tell whether the user's model is a classifier, and which of its predictions are right."""

from collections.abc import Callable
from typing import Any

import torch

from stepbench.core.points import Array

# Above these outputs, each of the binary losses predicts 1.
_THRESHOLDS = {
    torch.nn.BCEWithLogitsLoss: 0.0,
    torch.nn.functional.binary_cross_entropy_with_logits: 0.0,
    torch.nn.BCELoss: 0.5,
    torch.nn.functional.binary_cross_entropy: 0.5,
}


def classifier_judge(loss: Any, labels: Array) -> Callable[[Any, Any], Any]:
    """(outputs, some of the labels) -> whether each is right; None unless it is a classifier.

    A negative label is one that the loss ignores, which would count as wrong.
    """
    are_classes = (labels >= 0).all() and (labels == labels.astype(int)).all()
    is_one_hot = labels.ndim == 2 and labels.shape[1] > 1 and (labels.sum(axis=1) == 1).all()
    threshold = next((t for kind, t in _THRESHOLDS.items() if kind in (loss, type(loss))), None)

    def judge(outputs: Any, truth: Any) -> Any:
        if not (are_classes and isinstance(outputs, torch.Tensor)):
            return None
        if is_one_hot and outputs.shape == truth.shape:
            return outputs.argmax(dim=1) == truth.double().argmax(dim=1)
        if threshold is not None:
            return (outputs > threshold) == truth
        has_scores = outputs.ndim > 1 and outputs.shape[1] > 1 and not truth.is_floating_point()
        if not has_scores or outputs[:, 0].shape != truth.shape:
            return None
        # Sequences may have their classes last, and as many of them as they have positions.
        is_clear = outputs.ndim != 3 or outputs.shape[1] != outputs.shape[2]
        return outputs.argmax(dim=1) == truth if is_clear else None

    return judge
