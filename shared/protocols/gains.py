"""Shares of what the host would gain from merging with some candidates. Nothing here opens a result.

Every output is a gain in nats, so one grid and one comparison serve them all. For `expected_error` the gain
is the logarithm of the factor by which the error falls.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from shared.mpc.crypten_adapter import multiply
from shared.mpc.logdet import logdet
from shared.mpc.party import Party
from shared.mpc.ring import Ring, encode
from shared.mpc.scaling import SHORT_BITS, STATE_BITS, Scaling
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
        roots = [self._root(len(merged))] * 2 if "expected_error" in outputs else []
        logdets, halves = logdet(self.party, self.scaling, blocks, *roots)

        # Each is twice a gain, in bits, once the host has taken off the same quantity for its rows alone.
        after = {"eig": logdets[0], "eig_cate": logdets[0] - logdets[-1]}
        before = plaintext.information(shape, fit.precision) if fit else {}
        if roots:
            after["expected_error"] = -self._log_share_left(halves)
        return {
            output: after[output].reshape(len(grams), -1).sum(axis=1) - self.grid.in_units(before.get(output, 0))
            for output in outputs
        }

    def rounded(self, gains: Ring) -> Ring:
        """Shares of the nearest whole number of grid steps."""
        return floor_divide(self.party, gains + self.party.public(np.array(1 << self.grid.bits - 1)), self.grid.bits)

    @property
    def _share_left(self) -> Scaling:
        """For `ρ = tr(CM⁻¹)/tr(CA⁻¹)`, the share of the squared error that a merge leaves."""
        return Scaling(1, self.scaling.floor / self.scaling.bound / 2)

    def _root(self, merges: int) -> Ring:
        """Shares of `B/√c`, where `BBᵀ` is the multiple of `C` that makes `tr(BᵀM⁻¹B)` an encoding of `ρ`."""
        shape, fit = self.task.model.shape, self.holding.fit
        root = np.zeros((merges, shape.size, shape.size - shape.nuisance), np.int64)
        if fit and fit.effect_moment is not None:
            variances, axes = np.linalg.eigh(fit.effect_moment / plaintext.effect_variance(shape, fit, fit.precision))
            exponent = self._share_left.input_bits - 2 * SHORT_BITS - self.scaling.log_scale
            root[:, shape.nuisance :] = encode(axes * np.sqrt(np.ldexp(variances.clip(0), exponent)), STATE_BITS)
        return root

    def _log_share_left(self, halves: list[Ring]) -> Ring:
        """`log₂ ρ`, as the log-determinant of a 1×1 matrix."""
        left, right = truncate(self.party, np.stack(halves), STATE_BITS - SHORT_BITS)
        share_left = multiply(self.party, left, right).sum(axis=(1, 2), keepdims=True)
        return logdet(self.party, self._share_left, [share_left]).logdets[0]
