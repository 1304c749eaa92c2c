"""Shares of what the host would gain from merging with some candidates. Nothing here opens a result.

Every output is a gain in nats, so one grid and one comparison serve them all. For `expected_error` the gain
is the logarithm of the factor by which the error falls.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from shared.models.base import Fit
from shared.mpc.logdet import logdet
from shared.mpc.party import Party
from shared.mpc.ring import Ring, encode
from shared.mpc.scaling import STATE_BITS, Scaling
from shared.mpc.truncation import floor_divide, truncate
from shared.protocols import plaintext
from shared.protocols.plan import Grid, scaling_of
from shared.protocols.task import Holding, Task


@dataclass(frozen=True, repr=False)
class Valuation:
    """One party's part in valuing merges of the host with at most `largest` of the session's candidates."""

    party: Party
    task: Task
    holding: Holding
    largest: int = 1

    @property
    def scaling(self) -> Scaling:
        return scaling_of(self.task.study, self.task.model.shape, 1 + self.largest)

    @property
    def grid(self) -> Grid:
        return Grid.of(self.task.study, self.task.model.shape)

    def gram(self, candidate: int) -> Ring:
        """Shares of one candidate's `G`, of shape (draws, d, d). Candidates count from 0."""
        summary = self.holding.summary if self.party.rank == 1 + candidate else None
        return self.task.model.share_gram(self.party, self.holding.fit, summary, self.scaling.input_bits)

    def gains(self, grams: Ring, outputs: Collection[str]) -> dict[str, Ring]:
        """Each output for each merge, in units of `grid.unit`. `grams` has shape (merges, draws, d, d)."""
        shape, fit, bits = self.task.model.shape, self.holding.fit, self.scaling.input_bits
        merged = (grams + encode(fit.precision, bits) if fit else grams).reshape(-1, shape.size, shape.size)
        blocks = [merged, merged[:, : shape.nuisance, : shape.nuisance]] if "eig_cate" in outputs else [merged]
        right = None
        if "expected_error" in outputs:
            right = np.zeros((len(merged), shape.size, shape.size - shape.nuisance), np.int64)
            if fit:
                right[:, shape.nuisance :] = encode(fit.effect_moment * _shrinkage(fit), bits)
        logdets, solution = logdet(self.party, self.scaling, blocks, right)

        # Each is twice a gain, in bits, until the host takes off the same quantity for its rows alone.
        after = {"eig": logdets[0], "eig_cate": logdets[0] - logdets[-1]}
        before = plaintext.information(shape, fit.precision) if fit else {}
        if right is not None:
            after["expected_error"] = -self._log_trace(solution[:, shape.nuisance :])
            if fit:
                variance = plaintext.effect_variance(shape, fit, fit.precision)
                before["expected_error"] = -math.log(variance * _shrinkage(fit)) / 2
        return {
            output: after[output].reshape(len(grams), -1).sum(axis=1) - self.grid.in_units(before.get(output, 0))
            for output in outputs
        }

    def rounded(self, gains: Ring) -> Ring:
        """Shares of the nearest whole number of grid steps."""
        return floor_divide(self.party, gains + self.party.public(np.array(1 << self.grid.bits - 1)), self.grid.bits)

    def _log_trace(self, matrices: Ring) -> Ring:
        """`log₂ tr(M⁻¹B)`, as the log-determinant of a 1×1 matrix. The trace is at least `‖B‖/λmax(M)`."""
        scaling = Scaling(matrices.shape[-1], self.scaling.floor / self.scaling.bound / 2)
        diagonals = truncate(self.party, matrices.diagonal(axis1=1, axis2=2), STATE_BITS - scaling.input_bits)
        return logdet(self.party, scaling, [diagonals.sum(axis=1).reshape(-1, 1, 1)]).logdets[0]


def _shrinkage(fit: Fit) -> float:
    """The factor that keeps the spectral norm of `M⁻¹C` within 1, whatever the candidate adds to `A`."""
    assert fit.effect_moment is not None
    return float(np.linalg.eigvalsh(fit.precision[0])[0] / np.linalg.eigvalsh(fit.effect_moment)[-1])
