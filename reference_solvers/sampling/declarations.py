"""What the sampling methods declare alike."""

from typing import Any

SAMPLING: dict[str, Any] = {
    "needs": ("visit", "component_gradient"),
    "epoch": "components",
    "in_place": False,
    "batchable": True,
}
PROXIMAL_SAMPLING: dict[str, Any] = SAMPLING | {"needs": (*SAMPLING["needs"], "prox")}
