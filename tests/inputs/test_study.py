import pytest
from support import cli, make_study

from mergeworth import plain_words
from shared.errors import InputError
from shared.study import Study
from shared.study.columns import fold_level

TEXT = """
name = "trial"
[treatment]
column = "arm"
treated = ["T"]
control = ["C"]
[outcome]
column = "weight"
[[covariates]]
column = "age"
range = [0, 100]
[[covariates]]
column = "smoker"
levels = ["no", "yes"]
"""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("range =", "rnage =", "covariates 'age': unknown key 'rnage'. Did you mean 'range'?"),
        ("[outcome]", "[outcom]", "unknown key 'outcom'. Did you mean 'outcome'?"),
        ("[0, 100]", "[100, 0]", "covariates 'age' range: a range is [low, high]"),
        ("[0, 100]", "[0, inf]", "covariates 'age' range"),
        ("[0, 100]", "[0, 100]\nlevels = [1, 2]", "covariates 'age': give either"),
        ("[0, 100]", "[0, 100]\nmissing = { fill = 101 }", "covariates 'age': `fill` must lie within"),
        ("[0, 100]", '[0, 100]\nmissing = "mean"', "covariates 'age' missing: must be \"drop\" or { fill = VALUE }"),
        ('["no", "yes"]', '["no", "No "]', "covariates 'smoker': 'No ' is listed twice"),
        ('["C"]', '["t"]', "treatment: 't' is listed twice"),
        ('"smoker"', '"AGE"', "column 'AGE' is used twice"),
        ('"trial"', '"a\\u001b[2Jb"', "name: must not hold control characters"),
        ('"weight"', '"weight"\nevent = [1]', "outcome: a binary outcome needs both"),
        ('name = "trial"', "", "name: this is required"),
        ('"trial"', '"trial', "not valid TOML"),
        ("[outcome]", "[model]\nprior_sd = 1\n[outcome]", "model: `prior_sd` and `effect_prior_sd` need `noise_sd`"),
        ("[outcome]", '[model]\nkind = "forrest"\n[outcome]', "Did you mean 'forest'?"),
        ("[outcome]", "[model]\ndegre = 2\n[outcome]", "model: unknown key 'degre'. Did you mean 'degree'?"),
        (
            "[outcome]",
            '[model]\nkind = "gp"\ndegree = 1\nprior_sd = 2\n[outcome]',
            "remove 'degree', 'prior_sd', which",
        ),
        ("[outcome]", "[model]\nterms = 9\n[outcome]", 'kind = "gp" takes and "polynomial" does not'),
        ('["C"]', "[]", "treatment control: the list has too few entries"),
        ("[outcome]", '[disclosure]\nreveal = "verdict"\n[outcome]', "needs a [verdict] table"),
        ("[outcome]", '[disclosure]\noutputs = ["gain"]\n[outcome]', "disclosure outputs entry 1"),
        ("[outcome]", "[limits]\nmax_rows = 1_000_000_000_000\n[outcome]", "Lower [limits] max_rows"),
        ("[outcome]", '[rewards]\nmediator = "coordinator"\n[outcome]', "needs `range` on the outcome"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_place(old, new, cause):
    with pytest.raises(InputError) as refusal:
        Study.parse(TEXT.replace(old, new), "trial.toml")
    assert str(refusal.value).startswith("trial.toml: ")
    assert cause in str(refusal.value)
    assert len(str(refusal.value).splitlines()) == 1


def test_the_fingerprint_follows_the_meaning_and_not_the_layout():
    study = Study.parse(TEXT, "a")
    spelled_out = TEXT + '# note\n[model]\nkind = "polynomial"\ndegree = 1\n[limits]\nmax_rows = 1_000_000\n'
    assert Study.parse(spelled_out.replace("100]", "100.0]"), "b").fingerprint == study.fingerprint
    assert Study.parse(study.to_toml(), "c") == study
    assert Study.parse(TEXT.replace("100", "101"), "d").fingerprint != study.fingerprint


def test_fingerprints_never_change_between_releases():
    """Stewards' stored approvals are keyed by them."""
    assert Study.parse(TEXT, "a").fingerprint == "d41c734b672115aed01aa2e7de8bdfbde0450d52e808047f058ccb139df1ad52"


def test_a_file_saved_by_notepad_loads(tmp_path):
    (tmp_path / "study.toml").write_bytes(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Study.load(tmp_path / "study.toml") == Study.parse(TEXT, "a")


def test_levels_match_whatever_their_case_padding_or_spelling_as_numbers():
    assert len({fold_level(text) for text in ("1", "1.0", " 01 ", "1e0", "+1")}) == 1
    assert (fold_level(" Yes"), fold_level("-0.0"), fold_level("100")) == ("yes", "0", "100")


def test_a_bad_study_ends_a_command_without_a_traceback(tmp_path):
    (tmp_path / "bad.toml").write_text(TEXT.replace("range", "rnage"))
    run = cli("study", "describe", tmp_path / "bad.toml")
    assert (run.returncode, run.stdout, "bad.toml" in run.stderr, "Traceback" in run.stderr) == (2, "", True, False)


@pytest.mark.parametrize(
    ("tables", "party", "words"),
    [
        ({}, "host", "eig_cate"),
        ({"disclosure": {"reveal": "ranking"}}, "host", "order of the candidates by eig_cate, and no score"),
        ({"disclosure": {"reveal": "verdict"}, "verdict": {"min_gain": 2}}, "host", "gain 2 nats"),
        ({"disclosure": {"best_up_to": 3}}, "host", "greedy"),
        ({"disclosure": {"epsilon": 0.5}}, "host", "epsilon 0.5"),
        ({"disclosure": {"epsilon": 0.5}}, "host", "nats 19 times in 20"),
        ({"rewards": {"mediator": "coordinator"}, "outcome": {"column": "y", "range": [0, 1]}}, "coordinator", "MEDI"),
    ],
)
def test_the_description_says_who_learns_what(tables, party, words):
    assert words in " ".join(plain_words.describe(make_study(**tables))["learns"][party])
