from collections.abc import Callable

from stepbench.core.device import Device


def nonconvex_derivative(device: Device) -> Callable[[float, float], float]:
    """For a loop body: (t, strength) -> the derivative of strength * t^2 / (1 + t^2)."""
    zero, one = device.real(0), device.real(1)

    def derivative(t: float, strength: float) -> float:
        denominator = one + t * t
        return strength * (t + t) / (denominator * denominator) if strength != 0 else zero

    return device.function(derivative)
