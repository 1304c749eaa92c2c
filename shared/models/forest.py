"""Bayesian causal forest: `y = μ(x) + t·τ(x) + noise`, where `μ` and `τ` are sums of trees (Hahn et al. 2020).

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
    from shared.mpc.party import Party
    from shared.study import Study

MAX_WORK = 1e11
"""Multiply-adds in one of a candidate's matrix products, over all rows and draws."""

_FLOOR, _CEILING = 2.0**-6, 2.0**12
_CELLS_AT_ONCE = 1 << 19
_WARM_UP, _BURN_IN, _THINNING, _AVERAGED = 3, 40, 15, 100

Region = frozenset[tuple[int, int, bool]]
"""The rows that pass each test: a column, a cut, and whether the column's bin is above the cut."""


class ForestSettings(ModelSettings):
    trees: Annotated[int, Field(ge=1, le=200)] = 30
    effect_trees: Annotated[int, Field(ge=1, le=200)] = 20
    depth: Annotated[int, Field(ge=2, le=6)] = 4
    bins: Annotated[int, Field(ge=2, le=256)] = 32
    draws: Annotated[int, Field(ge=1, le=64)] = 8


class Prior(NamedTuple):
    """Of one forest, for an outcome of unit variance. A node at depth `k` splits with chance `split/(1 + k)²`."""

    trees: int
    depth: int
    split: float
    variance: float
    """Of the forest's sum."""
    columns: int
    """The most that a draw may take of `Φ`."""


class Forest(Model):
    Settings = ForestSettings
    has_expected_error = False

    def __init__(self, study: "Study") -> None:
        super().__init__(study)
        assert isinstance(study.model, ForestSettings)
        self.settings = settings = study.model
        if study.limits.max_rows is None:
            raise ValueError(
                "a forest pads every site's rows to one public number. "
                "Set [limits] max_rows, to a little more than the largest site has."
            )
        self.priors = (
            Prior(settings.trees, settings.depth, 0.95, 1.0, 16 + 2 * settings.trees),
            Prior(settings.effect_trees, settings.depth - 1, 0.95, 0.5, 16 + 2 * settings.effect_trees),
        )
        bins = [settings.bins if c.range else 2 for c in study.covariates for _ in range(features.width(c))]
        self._bins = np.array(bins, dtype=np.intp)
        self._first_bit = 2 + np.cumsum([0, *self._bins - 1])  # bit 0 marks a real row, and bit 1 a treated one
        size = sum(prior.columns for prior in self.priors)
        self.shape = Shape(size, self.priors[0].columns, _FLOOR, _CEILING, size, settings.draws)
        self._require_small()

    def _require_small(self) -> None:
        size, draws, width = self.shape.size, self.shape.draws, int(self._first_bit[-1])
        if draws * size * (size + width) > 8 * _CELLS_AT_ONCE:
            raise ValueError(
                "the forest's matrices would not fit in a node's memory. "
                "Lower `draws`, `trees`, `effect_trees` or `bins`, or use fewer covariates or levels."
            )
        if self.study.max_rows > (most := int(MAX_WORK / (draws * size * (size + width)))):
            raise ValueError(
                f"this forest can take {most:,} rows a site. Lower [limits] max_rows, or `draws`, `trees` or `bins`. "
                'The cost of kind = "gp" does not grow with the rows.'
            )

    def describe(self) -> str:
        return f"Bayesian causal forest of {self.settings.trees} + {self.settings.effect_trees} trees"

    def binned(self, covariates: Floats) -> Floats:
        """Each feature's bin on the public grid."""
        scaled = np.hstack([covariates[:, :0], *features.encode(self.study.covariates, covariates)])
        return np.clip(np.ceil((scaled + 1) / 2 * self._bins) - 1, 0, self._bins - 1)

    def fit(self, batches: Iterable[Rows], progress: Progress = silent) -> Fit:
        rows, priors = Rows.concatenate(batches), self.priors
        while (fit := self._fit_within(rows, priors, progress)) is None:
            priors = (_fewer_trees(priors[0]), _fewer_trees(priors[1]))
        return fit

    def _fit_within(self, rows: Rows, priors: tuple[Prior, Prior], progress: Progress) -> Fit | None:
        """None if a draw has more regions than the study has columns."""
        size, draws = self.shape.size, self.shape.draws
        chain, noise = Chain(self, rows, priors), []
        selectors, covariance = np.zeros((draws, self._first_bit[-1], size)), np.tile(np.eye(size), (draws, 1, 1))
        for draw in range(draws):
            for _ in range(_THINNING):
                chain.step()
                noise.append(chain.noise_variance)
            for treated, start in enumerate((0, self.shape.nuisance)):
                regions, block = chain.basis(treated)
                if len(regions) > priors[treated].columns:
                    return None
                span = slice(start, start + len(regions))
                covariance[draw, span, span] = block
                selectors[draw, :, span] = np.transpose([self._selector(region, treated) for region in regions])
            progress((draw + 1) / draws)
        variances, axes = np.linalg.eigh(covariance)
        prior = axes * np.clip(np.mean(noise) / variances, _FLOOR, _CEILING)[:, None] @ axes.mT
        gram = self._gram(selectors, self._table(rows))
        return Fit((prior + prior.mT) / 2, gram, len(rows), chain.scale * float(np.mean(noise)) ** 0.5, basis=selectors)

    def estimate_effect(self, rows: Rows, covariates: Floats) -> Floats:
        chain, total = Chain(self, rows, self.priors), np.zeros(len(covariates))
        points = chain.points(covariates)
        for _ in range(_AVERAGED):
            chain.step()
            total += chain.effect(points)
        return total / _AVERAGED

    def summarise(self, batches: Iterable[Rows]) -> Floats:
        """The binned rows themselves, and then rows of zeros, which lie in no region."""
        summary, filled = np.zeros((self.study.max_rows, 2 + len(self._bins))), 0
        for rows in batches:
            if filled + len(rows) > len(summary):
                raise InputError(f"more than {len(summary):,} rows. Raise the study's [limits] max_rows.")
            summary[filled : filled + len(rows)] = self._table(rows)
            filled += len(rows)
        return summary

    def gram(self, fit: Fit, summary: Floats) -> Floats:
        assert fit.basis is not None
        return self._gram(fit.basis, summary[summary[:, 0] == 1])

    def share_gram(self, party: "Party", fit: Fit | None, summary: Floats | None, bits: int) -> Ring:
        from shared.mpc.indicators import joint_counts

        # An input is a sharing of itself, with zeros at every other party.
        nothing = np.zeros((self.shape.draws, self._first_bit[-1], self.shape.size))
        selectors = nothing if fit is None or fit.basis is None else fit.basis
        chunks = (chunk.astype(np.int64) for chunk in self._bits(self.summarise([]) if summary is None else summary))
        return joint_counts(party, chunks, selectors.astype(np.int64), self.settings.depth, bits)

    def _table(self, rows: Rows) -> Floats:
        return np.column_stack([np.ones(len(rows)), rows.treated, self.binned(rows.covariates)])

    def _bits(self, table: Floats) -> Iterator[Floats]:
        """Runs of rows as bits: real, treated, and then above each cut of each column."""
        column = np.repeat(np.arange(table.shape[1]), [1, 1, *self._bins - 1])
        cut = np.concatenate([np.arange(bins - 1) for bins in (2, 2, *self._bins)])
        step = _CELLS_AT_ONCE // max(self.shape.draws * self.shape.size, len(cut))
        return ((table[start : start + step, column] > cut).astype(np.float64) for start in range(0, len(table), step))

    def _selector(self, region: Region, treated: int) -> Floats:
        """Weights on a row's bits, whose sum reaches `depth` within the region and lies in 0..`depth` outside it."""
        weights = np.zeros(self._first_bit[-1])
        weights[:2] = self.settings.depth - len(region) - treated, treated
        assert weights[0] >= 0, "the sampler keeps to the depth that it is given"
        for column, cut, above in region:
            weights[self._first_bit[column] + cut] += 1 if above else -1
            weights[0] += not above
        return weights

    def _gram(self, selectors: Floats, table: Floats) -> Floats:
        total = np.zeros((self.shape.draws, self.shape.size, self.shape.size))
        for bits in self._bits(table):
            design = (bits @ selectors == self.settings.depth).astype(np.float64)
            total += design.mT @ design
        return total


def _fewer_trees(prior: Prior) -> Prior:
    return prior._replace(trees=max(1, prior.trees * 2 // 3))


class Chain:
    """A Gibbs sampler of the posterior, already burnt in. It depends on the rows, but not on their order."""

    def __init__(self, model: Forest, rows: Rows, priors: tuple[Prior, Prior], seed: int = 0) -> None:
        import stochtree

        assert rows.outcome is not None
        rows = rows[np.lexsort([rows.outcome, rows.treated, *rows.covariates.T])]
        assert rows.outcome is not None
        self._model, self._priors, self._treated = model, priors, rows.treated
        self.origin, self.scale = rows.outcome.mean(), float(rows.outcome.std()) or 1.0
        self._known_noise = model.settings.noise_sd
        self.noise_variance = (self._known_noise / self.scale) ** 2 if self._known_noise else 1.0
        self._rng, self._tree_rng, self._intercept = np.random.default_rng(seed), stochtree.RNG(seed), 0.0

        self._data = self.points(rows.covariates)
        self._data.add_basis(rows.treated)
        self._residual = stochtree.Residual((rows.outcome - self.origin) / self.scale)
        self._noise = stochtree.GlobalModelConfig(self.noise_variance)
        columns = self._data.num_covariates()
        self._configs, self._forests, self._samplers, self._unkept = [], [], [], []
        for leaf_model, prior in enumerate(priors):  # stochtree's 0 is a constant leaf, and 1 a multiple of `t`
            config = stochtree.ForestModelConfig(
                num_trees=prior.trees,
                num_observations=len(rows),
                feature_types=np.zeros(columns, int),
                variable_weights=np.full(columns, 1 / columns),
                alpha=prior.split,
                max_depth=prior.depth,
                leaf_model_type=leaf_model,
                leaf_model_scale=prior.variance / prior.trees,
            )
            forest = stochtree.Forest(prior.trees, 1, not leaf_model)
            sampler = stochtree.ForestSampler(self._data, self._noise, config)
            sampler.prepare_for_sampler(self._data, self._residual, forest, leaf_model, np.zeros(1))
            self._configs.append(config)
            self._forests.append(forest)
            self._samplers.append(sampler)
            self._unkept.append(stochtree.ForestContainer(prior.trees, 1, not leaf_model))
        for step in range(_WARM_UP + _BURN_IN):
            self.step(regrow=step < _WARM_UP)

    def points(self, covariates: Floats):
        import stochtree

        data, binned = stochtree.Dataset(), self._model.binned(covariates)
        data.add_covariates(binned if binned.size else np.zeros((len(binned), 1)))
        return data

    def step(self, hold_effect: bool = False, regrow: bool = False) -> None:
        for k in range(1 if hold_effect else 2):
            self._samplers[k].sample_one_iteration(
                self._unkept[k], self._forests[k], self._data, self._residual, self._tree_rng, self._noise,
                self._configs[k], keep_forest=False, gfr=regrow,
            )  # fmt: skip
        residual = self._residual.get_residual().ravel()
        if not hold_effect:
            residual = residual + self._intercept * self._treated
            precision = self._treated.sum() / self.noise_variance + 1
            mean = residual @ self._treated / self.noise_variance / precision
            self._intercept = self._rng.normal(mean, precision**-0.5)
            residual -= self._intercept * self._treated
            self._residual.update_data(residual)
        if not self._known_noise:
            self.noise_variance = (0.1 + residual @ residual) / self._rng.chisquare(3 + len(residual))
            self._noise.update_global_error_variance(self.noise_variance)

    def baseline(self, points) -> Floats:
        return self.origin + self.scale * self._forests[0].predict_raw(points).ravel()

    def effect(self, points) -> Floats:
        return self.scale * (self._intercept + self._forests[1].predict_raw(points).ravel())

    def basis(self, treated: int) -> tuple[list[Region], Floats]:
        """The regions of `μ` or `τ`, the whole space first, and the prior covariance of their coefficients."""
        forest, prior = self._forests[treated], self._priors[treated]
        places: dict[Region, int] = {frozenset(): 0}

        def leaves(tree: int, node: int, region: Region, terms: list[tuple[int, int]]) -> Iterator[list]:
            if forest.is_leaf_node(tree, node):
                yield terms
                return
            column, cut = forest.node_split_index(tree, node), int(forest.node_split_threshold(tree, node))
            left = region | {(column, cut, False)}
            place = places.setdefault(left, len(places))
            yield from leaves(tree, forest.left_child_node(tree, node), left, [(place, 1)])
            right = region | {(column, cut, True)}
            yield from leaves(tree, forest.right_child_node(tree, node), right, [*terms, (place, -1)])

        every = [leaf for tree in range(prior.trees) for leaf in leaves(tree, 0, frozenset(), [(0, 1)])]
        loadings = np.zeros((len(places), len(every)))
        for leaf, terms in enumerate(every):
            for place, sign in terms:
                loadings[place, leaf] += sign
        covariance = loadings @ loadings.T * prior.variance / prior.trees
        covariance[0, 0] += treated
        return list(places), covariance


MODEL = Forest
