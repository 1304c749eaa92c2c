"""The Gaussian process: `python benchmarks/gp.py [PART ...] [--ihdp FOLDER] [--terms N]`.

exact  the dictionary's scores against the exact process's, on the sites of `evaluate ranking`
round  ten candidates on real nodes, after the fit, and the largest difference from plaintext
fit    the host's fit and a candidate's summary, up to a million rows
"""

import argparse
import resource
import time

import numpy as np

from mergeworth.evaluation import populations, sites
from mergeworth.evaluation.agreement import estimate, spearman
from mergeworth.evaluation.exact_gp import exact_scores
from mergeworth.evaluation.secure import secure_scores
from shared.models import model_of
from shared.models.gp import GaussianProcessSettings, Process

SEED, REPEATS = 2027, 200


def exact(sources, settings):
    for source in sources:
        tables, found = populations.load(source), {}
        for repeat in range(REPEATS):
            population, rng = tables[repeat % len(tables)], np.random.default_rng([SEED, repeat])
            model = model_of(population.study(model=settings))
            host, candidates = sites.draw_sites(population, rng).observe(rng)
            process = Process(model, host)
            wanted = [exact_scores(process, host, rows) for rows in candidates]
            for output, scores in sites.clear_scores(model, model.fit([host]), candidates).items():
                found.setdefault(output, []).append((scores, np.array([entry[output] for entry in wanted])))
        for output, pairs in found.items():
            rho, ratio = estimate([spearman(*pair) for pair in pairs]), np.mean([a / b for a, b in pairs])
            print(f"{source} {output}: ρ {rho['mean']:.3f} ± {rho['se']:.3f}, {ratio:.2f} of the exact score")


def secure_round(sources, settings):
    population, rng = populations.load(sources[-1])[0], np.random.default_rng(SEED)
    study = population.study(model=settings, disclosure={"resolution": 1e-6})
    model, (host, candidates) = model_of(study), sites.draw_sites(population, rng).observe(rng)
    secure, seconds = secure_scores(study, host, candidates, repeat=3)
    clear = sites.clear_scores(model, model.fit([host]), candidates)
    error = max(np.abs(secure[output] - clear[output]).max() for output in study.disclosure.outputs)
    print(f"d = {model.shape.size}: median of three rounds {seconds:.1f} s, largest error {error:.1e} nats")


def fit(sources, settings):
    population, rng = populations.load(sources[-1])[0], np.random.default_rng(SEED)
    model = model_of(population.study(model=settings))

    def batches(rows):
        for start in range(0, rows, 50_000):
            patients = rng.integers(len(population.treated), size=min(50_000, rows - start))
            yield sites.observe(population, patients, rng)

    model.fit(batches(20))  # the imports
    for rows in (200, 2000, 1_000_000):
        for work in (model.fit, model.summarise):
            start = time.process_time()
            work(batches(rows))
            seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
            print(f"d = {model.shape.size}, {rows:,} rows, {work.__name__}: {seconds:.2f} CPU s, peak {peak} MiB")


if __name__ == "__main__":
    parts = {"exact": exact, "fit": fit, "round": secure_round}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--ihdp", help="the semi-synthetic IHDP files; `round` and `fit` then use them")
    parser.add_argument("--terms", type=int, default=GaussianProcessSettings().terms)
    arguments = parser.parse_args()
    sources = [*populations.SURFACES, *filter(None, [arguments.ihdp])]
    for part in arguments.parts:
        parts[part](sources, {"kind": "gp", "terms": arguments.terms})
