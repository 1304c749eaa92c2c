"""Bayesian causal forest: `y = μ(x) ± h(x) + noise` by arm, where `μ` and `h` are sums of trees. The effect is `2h`.

Neither arm is the baseline. Were the controls, `μ` would be their surface, a draw's few regions would seem to pin
it down, and `eig_cate` would prize treated patients above overlap.

Given one draw's trees the leaf values are Gaussian, so the model is linear, and a score is the mean over draws.
A tree's leaves span the same functions as a constant and the left child of each split. Those regions are the
basis here: it has half as many columns as the leaves have, and the leaves' prior carries over to it exactly.

Splits lie on a public grid, so a region is a condition on a few of a row's bits. The host's regions and the
candidate's bits meet only under shares, both padded to sizes that the study fixes.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np
from pydantic import Field

from shared.data.rows import Floats, Rows
from shared.errors import InputError
from shared.models import features
from shared.models.base import Fit, Model, ModelSettings, Progress, Shape, silent
from shared.mpc.ring import Ring

if TYPE_CHECKING:
    from stochtree import Dataset

    from shared.mpc.party import Party
    from shared.study import Study

MAX_CELLS = 1 << 21
"""Of the regions' selectors and of `G`, over all draws. Memory grows with them."""
MAX_ROW_CELLS = 1 << 25
"""Of the rows' bits and of `Φ`, over all draws and `max_rows` rows. Time and traffic grow with them."""

_FLOOR, _CEILING = 2.0**-6, 2.0**12
_CELLS_AT_ONCE = 1 << 19
_REGROWN, _BURN_IN, _THINNING, _AVERAGED = 3, 40, 40, 150
"""Sweeps of the sampler: greedy ones to start, discarded ones, those between draws, and those of an estimate."""

Region = frozenset[tuple[int, int, bool]]
"""The rows that pass each test: a column, a cut, and whether the column's bin is above the cut."""


class ForestSettings(ModelSettings):
    trees: Annotated[int, Field(ge=1, le=200)] = 30
    effect_trees: Annotated[int, Field(ge=1, le=200)] = 20
    depth: Annotated[int, Field(ge=1, le=6)] = 4
    bins: Annotated[int, Field(ge=2, le=256)] = 32
    draws: Annotated[int, Field(ge=1, le=64)] = 8


class Forest(Model):
    Settings = ForestSettings
    has_expected_error = False

    def __init__(self, study: "Study") -> None:
        super().__init__(study)
        assert isinstance(study.model, ForestSettings)
        self.settings = settings = study.model
        self.trees = settings.trees, settings.effect_trees
        # The prior gives a tree about one and a half splits. The rest is room for those that grow.
        self._columns = [2**settings.depth + 2 * trees for trees in self.trees]
        bins = [settings.bins if c.range else 2 for c in study.covariates for _ in range(features.width(c))]
        self._bins = np.array(bins, dtype=np.intp)
        self._first_bit = 2 + np.cumsum([0, *self._bins - 1])  # bit 0 marks a real row, and bit 1 a treated one
        size = sum(self._columns)
        self._selectors = settings.draws, int(self._first_bit[-1]), size
        self.shape = Shape(size, self._columns[0], _FLOOR, _CEILING, size, settings.draws)
        self._require_small()

    def _require_small(self) -> None:
        draws, bits, size = self._selectors
        if "max_rows" not in self.study.limits.model_dump(exclude_defaults=True):
            raise ValueError(
                "a forest pads every site's rows to one public number. "
                "Set [limits] max_rows to a little more than the largest site has."
            )
        if (cells := draws * size * (size + bits)) > MAX_CELLS:
            raise ValueError(
                f"this forest is {cells / MAX_CELLS:.1f} times the size that a node can hold. "
                "Lower [model] `draws`, `trees`, `effect_trees` or `bins`, or use fewer covariates or levels."
            )
        if self.study.max_rows > (most := MAX_ROW_CELLS // (bits + draws * size)):
            raise ValueError(
                f"this forest can take {most:,} rows a site. Lower [limits] max_rows, or [model] "
                '`draws`, `trees` or `bins`. Or use kind = "gp", whose rounds take no longer with more rows.'
            )

    def describe(self) -> str:
        return f"Bayesian causal forest, with {self.trees[0]} trees for the outcome and {self.trees[1]} for the effect"

    def binned(self, covariates: Floats) -> Floats:
        """Each feature's bin on the public grid."""
        scaled = np.hstack([covariates[:, :0], *features.encode(self.study.covariates, covariates)])
        return np.clip(np.ceil((scaled + 1) / 2 * self._bins) - 1, 0, self._bins - 1)

    def fit(self, batches: Iterable[Rows], progress: Progress = silent) -> Fit:
        """Trees that outgrow their columns are never cut short. They are grown again on half as many rows, which
        ends, since one row has no split. The leaves learn from all the rows, wherever the trees came from."""
        parts, stride = list(batches), 1
        if not (table := self.summarise(parts)).any():
            raise InputError("no usable rows, so there is nothing to fit a forest to.")
        rows = Rows.concatenate(parts)
        while True:
            chain = Chain(self, rows, self.settings.noise_sd, stride)
            if sampled := self._sample(chain, progress):
                break
            stride *= 2
        selectors, covariance, noise = sampled
        variances, axes = np.linalg.eigh(covariance)
        prior = axes * np.clip(noise / variances, _FLOOR, _CEILING)[:, None] @ axes.mT
        gram = self._gram(selectors, table)
        return Fit((prior + prior.mT) / 2, gram, len(rows), chain.scale * noise**0.5, basis=selectors)

    def _sample(self, chain: "Chain", progress: Progress) -> tuple[Floats, Floats, float] | None:
        """Each draw's selectors and prior covariance, and the noise's variance. None if a draw is too large."""
        size, draws = self.shape.size, self.shape.draws
        selectors, covariance, noise = np.zeros(self._selectors), np.tile(np.eye(size), (draws, 1, 1)), []
        for draw in range(draws):
            for _ in range(_THINNING):
                chain.step()
                noise.append(chain.noise_variance)
            for forest, start, columns in zip(chain.forests, (0, self.shape.nuisance), self._columns, strict=True):
                regions, block = forest.basis()
                if len(regions) > columns:
                    return None
                span = slice(start, start + len(regions))
                covariance[draw, span, span] = block
                selectors[draw, :, span] = np.transpose([self._selector(region) for region in regions])
            progress((draw + 1) / draws)
        return selectors, covariance, float(np.mean(noise))

    def estimate_effect(self, rows: Rows, covariates: Floats) -> Floats:
        chain, points = Chain(self, rows, self.settings.noise_sd), _dataset(self.binned(covariates))
        total = np.zeros(len(covariates))
        for _ in range(_AVERAGED):
            chain.step()
            total += chain.forests[1].predict(points)
        return 2 * chain.scale * total / _AVERAGED

    def summarise(self, batches: Iterable[Rows]) -> Floats:
        """The binned rows themselves, and then rows of zeros, which lie in no region."""
        summary, filled = np.zeros((self.study.max_rows, 2 + len(self._bins))), 0
        for rows in batches:
            start, filled = filled, filled + len(rows)
            if filled > len(summary):
                raise InputError(f"more than {len(summary):,} rows. Raise the study's [limits] max_rows.")
            summary[start:filled] = np.column_stack([np.ones(len(rows)), rows.treated, self.binned(rows.covariates)])
        return summary

    def gram(self, fit: Fit, summary: Floats) -> Floats:
        assert fit.basis is not None
        return self._gram(fit.basis, summary)

    def _gram(self, selectors: Floats, summary: Floats) -> Floats:
        total = np.zeros((self.shape.draws, self.shape.size, self.shape.size))
        for bits in self._bits(summary[summary[:, 0] == 1]):
            design = (bits @ selectors == self.settings.depth).astype(np.float64)
            design[:, :, self.shape.nuisance :] *= 2 * bits[:, 1:2] - 1
            total += design.mT @ design
        return total

    def share_gram(self, party: "Party", fit: Fit | None, summary: Floats | None, bits: int) -> Ring:
        from shared.mpc.crypten_adapter import matrix_product, multiply
        from shared.mpc.indicators import indicator_bits, indicators

        # An input is a sharing of itself, with zeros at every other party.
        (draws, width, size), depth = self._selectors, self.settings.depth
        selectors = np.zeros(self._selectors) if fit is None or fit.basis is None else fit.basis
        side_by_side = selectors.transpose(1, 0, 2).reshape(width, -1).astype(np.int64)
        total = np.zeros((draws, size, size), np.int64)
        for run in self._bits(self.summarise([]) if summary is None else summary):
            rows = run.astype(np.int64)
            design = indicators(party, rows, side_by_side, depth).reshape(-1, draws, size).transpose(1, 2, 0).copy()
            effect = design[:, self.shape.nuisance :]
            effect[:] = multiply(party, effect, 2 * rows[:, 1] - rows[:, 0])
            total += matrix_product(party, design, design.mT)
        return total << bits - 2 * indicator_bits(depth)

    def _bits(self, summary: Floats) -> Iterator[Floats]:
        """Runs of rows as bits: real, treated, and then above each cut of each column."""
        column = np.repeat(np.arange(summary.shape[1]), [1, 1, *self._bins - 1])
        cut = np.concatenate([np.arange(bins - 1) for bins in (2, 2, *self._bins)])
        step = max(1, _CELLS_AT_ONCE // max(self.shape.draws * self.shape.size, len(cut)))
        for start in range(0, len(summary), step):
            yield (summary[start : start + step, column] > cut).astype(np.float64)

    def _selector(self, region: Region) -> Floats:
        """Weights on a row's bits, whose sum is `depth` within the region and in 0..`depth − 1` outside it."""
        assert len(region) <= self.settings.depth, "the sampler keeps to the depth that it is given"
        weights = np.zeros(self._first_bit[-1])
        weights[0] = self.settings.depth - sum(above for _, _, above in region)
        for column, cut, above in region:
            weights[self._first_bit[column] + cut] += 1 if above else -1
        return weights


class _Prior(NamedTuple):
    """Of one forest's values, for an outcome of unit variance. The trees' shapes have stochtree's own prior."""

    variance: float
    """Of the sum of the trees. It is never fitted: the effect's would collapse on a small trial."""
    intercept_variance: float


_PRIORS = _Prior(1.0, 1.0), _Prior(0.125, 0.25)


class Chain:
    """A Gibbs sampler of the posterior, already burnt in, on one row in `stride`. The rows' order is ignored."""

    def __init__(self, model: Forest, rows: Rows, noise_sd: float | None, stride: int = 1, seed: int = 0) -> None:
        import stochtree

        assert rows.outcome is not None
        order = np.lexsort([rows.outcome, rows.treated, *rows.covariates.T])[::stride]
        outcome, arm = rows.outcome[order], 2 * rows.treated[order] - 1
        self.scale = float(outcome.std()) or 1.0
        self.noise_variance = float(np.clip((noise_sd or self.scale) / self.scale, 1e-6, 1e6)) ** 2
        self.rng, self.tree_rng = np.random.default_rng(seed), stochtree.RNG(seed)
        self.data = _dataset(model.binned(rows.covariates[order]))
        self.data.add_basis(arm)
        self.residual = stochtree.Residual((outcome - outcome.mean()) / self.scale)
        self.noise = stochtree.GlobalModelConfig(self.noise_variance)
        self._model, self._fits_noise = model, noise_sd is None
        self.forests = [
            _Trees(self, count, model.settings.depth, prior, signs)
            for count, prior, signs in zip(model.trees, _PRIORS, (None, arm), strict=True)
        ]
        for sweep in range(_REGROWN + _BURN_IN):
            self.step(regrow=sweep < _REGROWN)

    def step(self, hold_effect: bool = False, regrow: bool = False) -> None:
        for forest in self.forests[: 1 if hold_effect else 2]:
            forest.step(self, regrow)
        if self._fits_noise:  # the prior is worth three rows, and keeps an outcome without noise from reaching zero
            residual = self.residual.get_residual()
            self.noise_variance = (0.1 + float(np.sum(residual**2))) / self.rng.chisquare(3 + residual.size)
            self.noise.update_global_error_variance(self.noise_variance)

    def outcomes(self, rows: Rows, count: int, thinning: int, hold_effect: bool = False) -> Floats:
        """The mean outcome of each row, less the host's, under each of the next `count` draws."""
        points, means = _dataset(self._model.binned(rows.covariates)), np.empty((count, len(rows)))
        for mean in means:
            for _ in range(thinning):
                self.step(hold_effect)
            mean[:] = self.forests[0].predict(points) + (2 * rows.treated - 1) * self.forests[1].predict(points)
        return self.scale * means


class _Trees:
    """One of a chain's two forests, with its intercept. `signs` multiply it at each of the host's rows."""

    def __init__(self, chain: Chain, count: int, depth: int, prior: _Prior, signs: Floats | None) -> None:
        import stochtree

        rows, columns, constant = chain.data.num_observations(), chain.data.num_covariates(), signs is None
        self._count, self._prior, self._intercept = count, prior, 0.0
        self._signs = np.ones(rows) if signs is None else signs
        self._config = stochtree.ForestModelConfig(
            num_trees=count,
            num_observations=rows,
            feature_types=np.zeros(columns, int),
            variable_weights=np.full(columns, 1 / columns),
            max_depth=depth,
            min_samples_leaf=min(5, (rows - 1) // 2),  # stochtree fails on a root that it may not split
            leaf_model_type=0 if constant else 1,
            leaf_model_scale=prior.variance / count,
        )
        self._forest, self._unkept = stochtree.Forest(count, 1, constant), stochtree.ForestContainer(count, 1, constant)
        self._sampler = stochtree.ForestSampler(chain.data, chain.noise, self._config)
        leaf_model = self._config.get_leaf_model_type()
        self._sampler.prepare_for_sampler(chain.data, chain.residual, self._forest, leaf_model, np.zeros(1))

    def step(self, chain: Chain, regrow: bool) -> None:
        state = self._unkept, self._forest, chain.data, chain.residual, chain.tree_rng, chain.noise, self._config
        self._sampler.sample_one_iteration(*state, keep_forest=False, gfr=regrow)
        residual = chain.residual.get_residual().ravel() + self._intercept * self._signs
        weight = len(residual) + chain.noise_variance / self._prior.intercept_variance
        self._intercept = chain.rng.normal(residual @ self._signs / weight, (chain.noise_variance / weight) ** 0.5)
        chain.residual.update_data(residual - self._intercept * self._signs)

    def predict(self, points: "Dataset") -> Floats:
        return self._intercept + self._forest.predict_raw(points).ravel()

    def basis(self) -> tuple[list[Region], Floats]:
        """The distinct regions, with the whole space first, and the prior covariance of their coefficients."""
        forest, places = self._forest, dict[Region, int]({frozenset(): 0})

        def leaves(tree: int, node: int, region: Region, whole: int, less: list[int]) -> Iterator[list[int]]:
            """Each leaf as the region that it is part of, and then the regions that are cut from that."""
            if forest.is_leaf_node(tree, node):
                yield [whole, *less]
                return
            test = forest.node_split_index(tree, node), int(forest.node_split_threshold(tree, node))
            left, right = region | {(*test, False)}, region | {(*test, True)}
            place = places.setdefault(left, len(places))
            yield from leaves(tree, forest.left_child_node(tree, node), left, place, [])
            yield from leaves(tree, forest.right_child_node(tree, node), right, whole, [*less, place])

        every = [leaf for tree in range(self._count) for leaf in leaves(tree, 0, frozenset(), 0, [])]
        loadings = np.zeros((len(every), len(places)))
        for loading, (whole, *less) in zip(loadings, every, strict=True):
            loading[whole], loading[less] = 1, -1
        covariance = loadings.T @ loadings * self._prior.variance / self._count
        covariance[0, 0] += self._prior.intercept_variance
        return list(places), covariance


def _dataset(binned: Floats) -> "Dataset":
    import stochtree

    data = stochtree.Dataset()
    data.add_covariates(binned if binned.shape[1] else np.zeros((len(binned), 1)))  # it cannot do without a column
    return data


MODEL = Forest
