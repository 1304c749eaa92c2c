"""Synthetic copies by CART (Reiter 2005). They carry no formal guarantee of privacy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mergeworth.release.cart import Conditional, Growth, side_by_side
from mergeworth.release.risk import UniqueRecords
from mergeworth.release.table import Codes, Table
from mergeworth.release.zeros import Flags, Zeros
from shared.data.rows import MIN_ROWS, Floats
from shared.errors import InputError
from shared.models.base import Progress, silent

Method = Literal["sequential", "conditional"]

NO_GUARANTEE = (
    "CART gives no formal guarantee of privacy. Every value in a copy is a real patient's, and a record may differ "
    "from a real one in a single variable."
)
_TRIES_OF_A_VALUE = 10
_TRIES_OF_A_RECORD = 20


@dataclass(frozen=True)
class Copy:
    table: Table
    """Under the conditional method, row `i` began as the original's row `i`. Shuffle it before it leaves."""
    redrawn: int
    """Records whose first draw reproduced a unique original, or broke a structural zero."""


class Synthesizer:
    """`sequential` draws each variable given those before it. `conditional` starts from the real records, and
    replaces one variable at a time given all the others, with Bayesian-bootstrap weights in each leaf.
    """

    def __init__(
        self,
        original: Table,
        method: Method = "sequential",
        growth: Growth | None = None,
        zeros: Zeros | None = None,
        guard: bool = True,
        progress: Progress = silent,
    ) -> None:
        if len(original) < MIN_ROWS:
            raise InputError(f"{original.origin}: fewer than {MIN_ROWS} rows. A copy would only repeat them.")
        self.original, self.method, self.zeros = original, method, zeros or Zeros()
        self.is_unique: Callable[[Codes], Flags] | None = UniqueRecords(original).reproduced_by if guard else None
        columns = range(len(original.variables))

        def fit(target: int) -> Conditional:
            given = columns[:target] if method == "sequential" else [k for k in columns if k != target]
            return Conditional(original, target, given, growth or Growth())

        self.conditionals = []
        for conditional in side_by_side(fit, columns):
            self.conditionals.append(conditional)
            progress(len(self.conditionals) / len(columns))

    def copy(self, rng: np.random.Generator) -> Copy:
        weights = [self._cumulative_weights(rng) for _ in self.conditionals]
        records = self._sweep(self.original.codes.copy(), weights, rng)
        refused = np.flatnonzero(self._refused(records))
        redrawn = len(refused)
        for _ in range(_TRIES_OF_A_RECORD):
            if not len(refused):
                break
            records[refused] = self._sweep(records[refused], weights, rng)
            refused = refused[self._refused(records[refused])]
        if 2 * len(refused) > len(records):
            raise InputError(
                f"{self.original.origin}: most draws reproduce a unique patient or break a structural zero, however "
                "often they are redrawn. Raise --complexity or --min-leaf, or coarsen the columns."
            )
        # A record that its neighbours lock in place can never leave, so an accepted one stands in for it.
        records[refused] = records[rng.choice(np.delete(np.arange(len(records)), refused), len(refused))]
        return Copy(self.original.with_codes(records), redrawn)

    def _cumulative_weights(self, rng: np.random.Generator) -> Floats:
        """Exponential weights, normalised within a leaf, are the Bayesian bootstrap's Dirichlet(1, ..., 1)."""
        rows = len(self.original)
        return np.append(0, np.cumsum(rng.exponential(size=rows) if self.method == "conditional" else np.ones(rows)))

    def _sweep(self, records: Codes, weights: list[Floats], rng: np.random.Generator) -> Codes:
        for conditional, cumulative in zip(self.conditionals, weights, strict=True):
            column, leaves = conditional.target, conditional.leaves(records)
            zeros = self.zeros.decided_by(column, conditional.given)
            before, rows = records[:, column].copy(), np.arange(len(records))
            for _ in range(_TRIES_OF_A_VALUE):
                records[rows, column] = conditional.draw(leaves[rows], cumulative, rng)
                rows = rows[zeros.broken(records[rows])] if zeros.rules else rows[:0]
                if not len(rows):
                    break
            if self.method == "conditional":  # a sequential record starts from nothing, and is redrawn whole
                records[rows, column] = before[rows]
        return records

    def _refused(self, records: Codes) -> Flags:
        broken = self.zeros.broken(records)
        return broken | self.is_unique(records) if self.is_unique else broken
