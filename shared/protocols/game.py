"""The game among the candidates, in which a coalition is worth the `eig_cate` of merging with all of its members.

A coalition is a row of 0s and 1s, one for each candidate. Nothing here opens a result.
"""

from collections.abc import Sequence

import numpy as np

from shared.data.rows import Floats
from shared.models.base import Fit, Model
from shared.mpc.linear import wide_product
from shared.mpc.party import Party
from shared.mpc.ring import Ring, matmul
from shared.protocols import coalitions, plaintext
from shared.protocols.gains import Valuation
from shared.protocols.task import Holding, Task


class Game:
    def __init__(self, party: Party, task: Task, holding: Holding) -> None:
        self.party, self.task = party, task
        self.valuation = Valuation(party, task, holding, coalitions.largest(task))
        shape = task.model.shape
        self._shape = (shape.draws, shape.size, shape.size)
        self._grams = np.empty((task.candidates, shape.draws * shape.size**2), np.int64)
        for candidate in range(task.candidates):
            self._grams[candidate] = self.valuation.gram(candidate).ravel()

    def values(self, members: Ring, joined_by: Ring | None = None) -> Ring:
        """Shares of the value of each public coalition, in units of the grid's `unit`.

        `joined_by` is shares of a secret coalition, whose rows are added to each of them.
        """
        base = 0 if joined_by is None else wide_product(self.party, joined_by[None], self._grams)
        pooled = (matmul(batch, self._grams) + base for batch in coalitions.batches(self.task, members))
        return np.concatenate(
            [self.valuation.gains(grams.reshape(-1, *self._shape), ["eig_cate"])["eig_cate"] for grams in pooled]
        )


class PlainGame:
    """The plaintext twin, in nats."""

    def __init__(self, model: Model, fit: Fit, summaries: Sequence[Floats]) -> None:
        self._shape, self._host = model.shape, fit.precision
        self._grams = np.stack([model.gram(fit, summary) for summary in summaries])

    def values(self, members: Ring) -> Floats:
        merged = (self._host + np.tensordot(row, self._grams, 1) for row in members.astype(float))
        after = [plaintext.information(self._shape, matrices)["eig_cate"] for matrices in merged]
        return np.array(after) - plaintext.information(self._shape, self._host)["eig_cate"]
