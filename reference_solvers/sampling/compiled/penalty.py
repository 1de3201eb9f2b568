from collections.abc import Callable

from stepbench.core.device import Device
from stepbench.core.points import Array


def nonconvex_derivative(device: Device) -> Callable[[float, float], float]:
    """For a loop body: (t, strength) -> the derivative of strength * t^2 / (1 + t^2)."""
    zero, one = device.real(0), device.real(1)

    def derivative(t: float, strength: float) -> float:
        denominator = one + t * t
        return strength * (t + t) / (denominator * denominator) if strength != 0 else zero

    return device.function(derivative)


def l1_prox(device: Device) -> Callable[[Array, float], None]:
    """For a loop body: (x, threshold) moves each of this lane's entries that far toward zero."""
    lane, lanes = device.lane, device.lanes

    def shrink(x: Array, threshold: float) -> None:
        if threshold > 0:
            for j in range(lane(), len(x), lanes):
                x[j] -= max(min(x[j], threshold), -threshold)

    return device.function(shrink)
