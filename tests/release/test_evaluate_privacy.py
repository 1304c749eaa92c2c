import json

import numpy as np
from pytest import approx
from support import cli

from mergeworth.evaluation import populations, privacy
from mergeworth.release.noised_statistics import NoisedStatistics
from shared.protocols import noise


def test_the_whole_experiment_on_real_nodes(tmp_path):
    options = "--data nonlinear --epsilon 1 --epsilon 100 --repeats 2 --rows 80 --json"
    done = cli("evaluate", "privacy", *options.split(), "--plot", tmp_path / "privacy.svg")
    assert done.returncode == 0, done.stderr
    found = {(entry["method"], entry["epsilon"]): entry for entry in json.loads(done.stdout)["methods"]}
    secure = found["secure computation", None]
    assert (secure["spearman"]["mean"], secure["mse"]["mean"]) == approx((1, 0), abs=1e-9)
    for method in ("private scores", *privacy.STATISTICS, "noised table"):
        assert found[method, 100]["mse"]["mean"] < found[method, 1]["mse"]["mean"] / 2
        assert method in (tmp_path / "privacy.svg").read_text()
    assert found["conditional CART", None]["risk"]["uniques_reproduced"] == 0
    assert found["noised table", 1]["utility"]["pmse_ratio"] > found["noised table", 100]["utility"]["pmse_ratio"]


def test_private_scores_have_the_error_of_their_sensitivity():
    trial = privacy.draw_trial(populations.nonlinear(), 50, 200, np.random.default_rng(0))
    (entry,) = trial.private(2)
    assert entry["mse"]["mean"] == approx(2 * (noise.sensitivity(trial.model.shape) / 2) ** 2, rel=0.25)


def test_shrinkage_by_hand():
    # The count is 10, so the guess expects 5 off the diagonal and 10 in the corner. Noise has variance 2·scale².
    noised = NoisedStatistics(np.array([[[10.0, 9], [9, 11]]] * 2), np.array([[1.0, 2], [2, 3]]))
    assert privacy.shrink(noised, np.array([[1, 0.5], [0.5, 1]]))[1] == approx(np.array([[10, 7], [7, 10]]))
