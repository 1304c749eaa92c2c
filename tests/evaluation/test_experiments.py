"""The experiments: their measures, their made-up sites, and their commands."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from support import PUBLIC, cli, make_rows, needs_public_data

from mergeworth.evaluation import illustrative, populations, ranking, sites
from mergeworth.evaluation.agreement import agreement, estimate, spearman
from mergeworth.evaluation.baselines import baselines
from shared.data.rows import Rows
from shared.errors import InputError


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=2, max_size=12))
def test_spearman_agrees_with_scipy_under_ties(pairs):
    first, second = np.transpose(pairs)
    wanted = spearmanr(first, second).statistic if np.ptp(first) and np.ptp(second) else 0
    assert spearman(first, second) == pytest.approx(wanted, abs=1e-12)


def test_measures_worked_by_hand():
    found = agreement(np.array([5, 6, 1, 4, 3, 2]), np.array([6, 5, 4, 3, 2, 1]))
    wanted = {"spearman": 1 - 6 * 14 / 210, "precision_at_1": 0, "precision_at_3": 2 / 3, "precision_at_5": 4 / 5}
    assert found == pytest.approx(wanted)
    assert estimate([1, 3]) == pytest.approx({"mean": 2, "se": 1})


@pytest.mark.parametrize("treated", [0, 0.1])
def test_each_baseline_favours_its_own_kind_of_candidate(treated):
    def shifted(rows, by=0.0):
        return Rows(rows.covariates / 4 + by, rows.treated)

    large, alike, unlike = make_rows(200, treated=0), make_rows(50, treated=0), make_rows(50, treated=1)
    rules = baselines(
        shifted(make_rows(100, treated=treated)), [shifted(large, 0.5), shifted(alike), shifted(unlike, 0.5)]
    )
    wanted = {"sample_size": 0, "covariate_likeness": 1, "treatment_unlikeness": 2}
    assert {rule: values.argmax() for rule, values in rules.items()} == wanted


@pytest.mark.parametrize("draw", [sites.draw_sites, illustrative.draw_sites])
def test_test_rows_are_like_the_hosts_and_at_no_site(draw):
    population = populations.linear()
    drawn = draw(population, np.random.default_rng(0))
    assert not set(drawn.test) & set(np.concatenate([drawn.host, *drawn.candidates]))
    cells = np.column_stack([population.covariates, population.covariates * population.treated[:, None]])
    test, host, other = (cells[site].mean(axis=0) for site in (drawn.test, drawn.host, drawn.candidates[0]))
    assert np.linalg.norm(test - host) < np.linalg.norm(test - other) / 2


def test_ranking_is_seeded():
    first, again, other = (ranking.run("linear", "polynomial", 3, seed)["methods"] for seed in (1, 1, 2))
    assert first == again != other


def test_ranking_command_finds_a_signal_and_a_calibrated_error(tmp_path):
    done = cli("evaluate", "ranking", "--repeats", 60, "--json", "--plot", tmp_path / "plot.png")
    result = json.loads(done.stdout)
    rho = {method: found["spearman"] for method, found in result["methods"].items()}
    assert rho["eig_cate"]["mean"] > 4 * rho["eig_cate"]["se"]
    assert result["lead"]["mean"] == pytest.approx(rho["eig_cate"]["mean"] - rho[result["best_baseline"]]["mean"])
    assert result["error"]["realised"] == pytest.approx(result["error"]["expected"], rel=0.1)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("kind", ["gp", "forest"])
def test_ranking_runs_the_other_models(kind, monkeypatch):
    monkeypatch.setattr(sites, "HOST_ROWS", 20)
    monkeypatch.setattr(sites, "CANDIDATE_ROWS", (10, 20))
    monkeypatch.setattr(ranking, "CEILING_REPEATS", 0)
    methods = ranking.run("nonlinear", kind, 2, 0)["methods"]
    assert methods["eig_cate"]["spearman"]["se"] > 0
    assert ("expected_error" in methods) == (kind == "gp")


def test_scores_and_truth_turn_from_the_complement_as_the_other_grows(tmp_path):
    result = illustrative.run("linear", "polynomial", 40, 0)
    first, *_, last = result["ratios"]
    for judge in ("eig", "eig_cate", "expected_error", "truth"):
        assert first["picks_complement"][judge]["mean"] > 0.5 > last["picks_complement"][judge]["mean"]
    assert first["pehe"]["alike"]["mean"] > first["pehe"]["complement"]["mean"] > last["pehe"]["alike"]["mean"]
    illustrative.plot(result, tmp_path / "plot.svg")
    assert "True PEHE" in (tmp_path / "plot.svg").read_text()


def test_secure_command_matches_plaintext_on_real_nodes(tmp_path):
    done = cli("evaluate", "secure", "--resolution", 1e-6, "--json", "--plot", tmp_path / "plot.pdf")
    assert done.returncode == 0, done.stderr
    outputs = json.loads(done.stdout)["outputs"]
    assert len(outputs) == 3
    for found in outputs.values():
        assert len(found["secure"]) == 20
        assert 0 < found["mse"] < 1e-9
        assert found["spearman"] > 0.999
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--model", "gpp", "Did you mean 'gp'"),
        ("--data", "lineal", "not linear or"),
        ("--plot", "a.csv", "must end in"),
    ],
)
def test_a_mistyped_option_names_its_cause(option, value, cause):
    done = cli("evaluate", "illustrative", option, value)
    assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr


LINES = [f"{k % 2},{k + k % 2 * 3 + k % 3 - 1},0,{k},{k + 3},{k / 7},{1 + k % 3 // 2}" for k in range(120)]


@pytest.mark.parametrize("separator", ",;\t")
def test_a_benchmark_file_is_read(tmp_path, separator):
    (tmp_path / "one.CSV").write_text("\ufeff" + "\r\n".join([*LINES, ",,,,,,", ""]).replace(",", separator))
    (population,) = populations.load(str(tmp_path))
    assert set(population.effect) == {3}
    assert population.noise_sd == pytest.approx((2 / 3) ** 0.5)
    assert [covariate.range or covariate.levels for covariate in population.study().covariates] == [(0, 17), ("0", "1")]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["t,y,ycf,mu0,mu1,a,b", *LINES], "line 1 .* no header"),
        ([line.replace(",", ";").replace(".", ",") for line in LINES], "line 1 .* not a plain number"),
        ([*LINES, "0,nan,0,0,0,0,1"], "line 121 has a number missing"),
        ([*LINES, "2,0,0,0,0,0,1"], "both 0 and 1"),
        (LINES[:5], "fewer than 100"),
    ],
)
def test_another_layout_is_refused(tmp_path, lines, cause):
    (tmp_path / "one.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match=cause):
        populations.load(str(tmp_path))


@needs_public_data
def test_on_ihdp_the_score_leads_every_baseline():
    result = ranking.run(str(PUBLIC / "data" / "ihdp_npci"), "polynomial", 50, 0)
    assert result["lead"]["mean"] > 2 * result["lead"]["se"]
