"""What does each way of protecting a candidate's rows cost in the accuracy of its score?

Every private method gets the whole of `ε` for one score, `eig_cate`, under the same neighbouring relation.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np

from mergeworth.evaluation.agreement import estimate, spearman
from mergeworth.evaluation.plot import figure
from mergeworth.evaluation.populations import Population, load
from mergeworth.evaluation.secure import secure_scores
from mergeworth.evaluation.sites import HOST_ROWS, observe, sample, selection
from mergeworth.release import propensity, risk
from mergeworth.release.noised_statistics import SPLIT, NoisedStatistics, Split, Statistics, gram_of
from mergeworth.release.noised_table import frame_of, noised_rows
from mergeworth.release.synthesize import Method, Synthesizer
from mergeworth.release.table import encode
from shared.data.rows import Floats, Rows
from shared.models.base import Progress, silent
from shared.protocols import noise, plaintext
from shared.protocols.plan import Grid
from shared.study import Study

CANDIDATES = 20
SPLITS: tuple[Split, ...] = (SPLIT, (0.02, 0.18, 0.8), (1 / 3, 1 / 3, 1 / 3), (0.8, 0.1, 0.1))
"""Noised statistics are credited with whichever of these does best, chosen with hindsight at each `ε`."""
STATISTICS = ("noised statistics", "noised statistics, shrunk")

Entry = dict[str, Any]


def shrink(noised: NoisedStatistics, guess: Floats) -> Floats:
    """The host's best use of noised sums: James–Stein shrinkage toward its own mean `φφᵀ`, times the noised count."""
    expected = noised.moments[:, :1, :1].clip(0) * guess
    residual = noised.moments - expected
    for scale in np.unique(noised.scales[noised.scales > 0]):
        for arm in residual:
            alike = noised.scales == scale
            arm[alike] *= 1 - 2 * scale**2 / max(np.mean(arm[alike] ** 2), 2 * scale**2)
    return expected + residual


@dataclass
class Trial:
    """One host and its candidates, and each method's way to their scores."""

    population: Population
    host: Rows
    candidates: list[Rows]
    repeats: int

    def __post_init__(self) -> None:
        self.statistics = Statistics(self.study())
        self.model = self.statistics.model
        self.fit = self.model.fit([self.host])
        self.grams = [self.model.summarise([rows]) for rows in self.candidates]
        self.truth = self.scores(self.grams)

    def study(self, **disclosure: float) -> Study:
        return self.population.study(max_rows=1_000_000, disclosure={"outputs": ["eig_cate"]} | disclosure)

    def scores(self, grams: Sequence[Floats]) -> Floats:
        return np.array([plaintext.scores(self.model.shape, self.fit, gram)["eig_cate"] for gram in grams])

    def entry(self, method: str, epsilon: float | None, draws: Sequence[Floats]) -> Entry:
        measures: dict[str, list[float]] = {
            "mse": [float(np.mean((scores - self.truth) ** 2)) for scores in draws],
            "spearman": [spearman(scores, self.truth) for scores in draws],
        }
        found = {name: estimate(v) if len(v) > 1 else {"mean": float(v[0]), "se": 0.0} for name, v in measures.items()}
        return {"method": method, "epsilon": epsilon} | found | {"utility": None, "risk": None}

    def of_grams(self, method: str, epsilon: float | None, draws: list[list[Floats]]) -> Entry:
        errors = np.linalg.norm(np.subtract(draws, self.grams), axis=(2, 3)) / np.linalg.norm(self.grams, axis=(1, 2))
        entry = self.entry(method, epsilon, [self.scores(grams) for grams in draws])
        return entry | {"utility": {"gram_error": float(errors.mean())}}

    def of_copies(self, method: str, epsilon: float | None, draws: list[list[Rows]]) -> Entry:
        """Utility and risk are means over the first copy of each candidate's table."""
        entry = self.of_grams(method, epsilon, [[self.model.summarise([rows]) for rows in copies] for copies in draws])
        study, ratios, reproduced, shared = self.study(), [], [], []
        for pair in zip(self.candidates, draws[0], strict=True):
            original, copy = encode([(method, frame_of(study, rows)) for rows in pair])
            (audit,) = risk.audit(original, [copy])["copies"]
            ratios.append(propensity.logistic(original, copy)["ratio"] or 0.0)
            reproduced.append(audit["uniques_reproduced"])
            shared.append(np.average(range(len(original.variables) + 1), weights=audit["shared_with_nearest"]))
        entry["utility"]["pmse_ratio"] = float(np.mean(ratios))
        return entry | {"risk": {"uniques_reproduced": sum(reproduced), "shared_with_nearest": float(np.mean(shared))}}

    def secure(self) -> Iterator[Entry]:
        """One round on real nodes, at a resolution fine enough to part any two candidates."""
        scores, _ = secure_scores(self.study(resolution=1e-6), self.host, self.candidates)
        yield self.entry("secure computation", None, [scores["eig_cate"]])

    def private(self, epsilon: float) -> Iterator[Entry]:
        """The candidate's own sampler, on the exact scores as the protocol rounds them."""
        study = self.study(epsilon=epsilon)
        step, sampler = Grid.of(study, self.model.shape).step, noise.sampler(study)
        steps = np.rint(self.truth / step).astype(int).tolist()
        yield self.entry("private scores", epsilon, [step * np.array(sampler(steps)) for _ in range(self.repeats)])

    def noised_statistics(self, epsilon: float) -> Iterator[Entry]:
        exact, guess = [self.statistics.exact([rows]) for rows in self.candidates], self.fit.effect_moment
        assert guess is not None
        tried = []
        for split in SPLITS:
            draws = [[self.statistics.noised(sums, epsilon, split) for sums in exact] for _ in range(self.repeats)]
            plain = [[noised.gram for noised in draw] for draw in draws]
            shrunk = [[gram_of(shrink(noised, guess)) for noised in draw] for draw in draws]
            pair = zip(STATISTICS, (plain, shrunk), strict=True)
            tried.append([self.of_grams(method, epsilon, grams) | {"split": split} for method, grams in pair])
        for entries in zip(*tried, strict=True):
            yield min(entries, key=lambda entry: entry["mse"]["mean"])

    def noised_table(self, epsilon: float) -> Iterator[Entry]:
        study = self.study()
        draws = [[noised_rows(study, rows, epsilon) for rows in self.candidates] for _ in range(self.repeats)]
        yield self.of_copies("noised table", epsilon, draws)

    def synthetic(self, method: Method, rng: np.random.Generator) -> Iterator[Entry]:
        """With the defaults of `release synthesize`, the guard included."""
        study, copies = self.study(), []
        for rows in self.candidates:
            synthesizer = Synthesizer(encode([("a candidate", frame_of(study, rows))])[0], method)
            tables = [synthesizer.copy(rng).table.frame().to_numpy().astype(float) for _ in range(self.repeats)]
            copies.append([Rows(table[:, 1:], table[:, 0]) for table in tables])
        yield self.of_copies(f"{method} CART", None, [list(draw) for draw in zip(*copies, strict=True)])


def draw_trial(population: Population, rows: int, repeats: int, rng: np.random.Generator) -> Trial:
    """Candidates have within a quarter of `rows` patients, and spend nothing on outcomes, which no score needs."""
    sizes = HOST_ROWS, *np.rint(rng.uniform(0.75, 1.25, CANDIDATES) * rows).astype(int)
    host, *sites = (observe(population, sample(selection(population, rng), size, rng), rng) for size in sizes)
    return Trial(population, host, [Rows(site.covariates, site.treated) for site in sites], repeats)


def run(
    data: str, epsilons: Sequence[float], rows: int, repeats: int, seed: int, progress: Progress = silent
) -> dict[str, Any]:
    """The seed fixes the sites and the CART copies. Private noise has no seed, so its figures vary between runs."""
    rng = np.random.default_rng(seed)
    trial = draw_trial(load(data)[0], rows, repeats, rng)
    private = trial.private, trial.noised_statistics, trial.noised_table
    jobs: list[Callable[[], Iterator[Entry]]] = [trial.secure]
    jobs += [partial(trial.synthetic, method, rng) for method in get_args(Method)]
    jobs += [partial(method, epsilon) for epsilon in epsilons for method in private]
    methods: list[Entry] = []
    for done, job in enumerate(jobs, 1):
        methods += job()
        progress(done / len(jobs))
    errors = {(entry["method"], entry["epsilon"]): entry["mse"]["mean"] for entry in methods}
    ratios = [
        {
            "epsilon": epsilon,
            "statistics": errors["private scores", epsilon] / min(errors[method, epsilon] for method in STATISTICS),
            "table": errors["private scores", epsilon] / errors["noised table", epsilon],
        }
        for epsilon in epsilons
    ]
    return {
        "data": data,
        "candidates": CANDIDATES,
        "rows": rows,
        "repeats": repeats,
        "seed": seed,
        "score_variance": float(trial.truth.var()),
        "methods": methods,
        "private_error_over": ratios,
    }


def plot(result: dict[str, Any], path: Path) -> None:
    title = f"Ranking {CANDIDATES} candidates of about {result['rows']} rows: {Path(result['data']).name}"
    with figure(path, title, 2) as (error, order):
        for k, method in enumerate(dict.fromkeys(entry["method"] for entry in result["methods"])):
            entries = [entry for entry in result["methods"] if entry["method"] == method]
            for panel, measure in ((error, "mse"), (order, "spearman")):
                means, errors = ([entry[measure][part] for entry in entries] for part in ("mean", "se"))
                if entries[0]["epsilon"]:
                    panel.errorbar([e["epsilon"] for e in entries], means, errors, c=f"C{k}", marker="o", label=method)
                elif panel is order or entries[0]["utility"]:  # the secure error would flatten every other line
                    panel.axhline(means[0], c=f"C{k}", ls="--", label=f"{method} (no ε)")
        secure = result["methods"][0]["mse"]["mean"]
        error.set(xscale="log", yscale="log", xlabel="ε", ylabel=f"Mean squared error, nats² (secure: {secure:.0e})")
        order.set(xscale="log", xlabel="ε", ylabel="Spearman's ρ with plaintext")
        order.legend(fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
