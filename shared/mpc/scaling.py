"""The public scale and length of a secure log-determinant, from public bounds alone."""

import math
from dataclasses import dataclass

STATE_BITS = 61
"""Fractional bits of the state: twice the product of two truncated matrices."""
SHORT_BITS = 30
"""Fractional bits of a truncated matrix."""
LOG_BITS = 42
"""Fractional bits of a log-determinant."""
LN2 = 0.6931471805599453


def ceil_log2(value: float) -> int:
    """Exact, so that parties with different maths libraries agree."""
    mantissa, exponent = math.frexp(value)
    return exponent - (mantissa == 0.5)


@dataclass(frozen=True)
class Scaling:
    """For matrices whose trace is at most `bound`, and whose eigenvalues are at least `floor`."""

    bound: float
    floor: float

    @property
    def log_scale(self) -> int:
        """`log₂ c`. Eigenvalues of `M/c` stay under 1/64, where a first-order term corrects the count."""
        return ceil_log2(64 * self.bound)

    @property
    def input_bits(self) -> int:
        """The fractional bits at which `M` is the state `M/c`."""
        return STATE_BITS - self.log_scale

    @property
    def squarings(self) -> int:
        """Enough to bring the smallest eigenvalue within e⁻¹⁶ of 1."""
        return self.log_scale + ceil_log2(1 / self.floor) + 4

    def worst_error(self, size: int) -> float:
        """The ripple of the count, and the state's last bit against the smallest eigenvalue. In nats."""
        return size * (1.1e-6 + 2.0 ** (self.log_scale - 60) / self.floor)
