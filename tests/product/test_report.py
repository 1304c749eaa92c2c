"""What the report says, for each form of result."""

import pytest
from support import cli, make_study

from mergeworth import InputError, Result
from mergeworth.report import wording
from mergeworth.report.answer import Answer
from mergeworth.report.page import page
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import status_word


def said(result):
    answer = Answer(result.study, result.to_dict())
    return " ".join([answer.sentence, *answer.notes])


def made_up(candidates, **tables):
    """For the corners that no small round reaches."""
    document = {"study": "test", "round": "r", "seconds": 1.0, "host": "0", "state": "done", "fingerprint": "f"}
    ranked = [{"name": "ABCDEFGHIJKLMNOPQRSTU"[k], "rank": k + 1} | scores for k, scores in enumerate(candidates)]
    return Result(make_study(**tables), document | {"candidates": ranked, "not_scored": [], "host_expected_error": 1})


def test_the_answer_gives_the_fall_in_error_or_else_equivalent_patients(forms, federation):
    opening = f"The best merge for host is with {federation.markup}: it would "
    best, alone = forms["error"].candidates[0], forms["error"].to_dict()["host_expected_error"]
    fall = round(100 * (1 - best.expected_error / alone))
    assert forms["error"].answer == f"{opening}cut the expected error in the treatment's effect by {fall}%."
    patients = forms["scores"].candidates[0].equivalent_patients
    assert forms["scores"].answer == f"{opening}teach as much as {patients} more patients at host."


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("scores", "The measures disagree on the winner. {markup} would teach most about the treatment's effect"),
        ("scores", "But {money} would teach most about the whole model. This leaves out tiny,"),
        ("tie", "twin and {long} tie for first place: a merge with either would teach as much as"),
        ("single", "Only twin was scored: a merge would"),
        ("nobody", "There is no answer: no candidate was scored."),
        ("everything", "meets the study's bar: to teach at least 1 nat about"),
        ("everything", "For 2 merges, the best set is {money} and {markup}."),
        ("shapley", "nats of what all the candidates would teach together."),
        ("ranking", "with {markup}: it would teach most about the treatment's effect. The study disclosed the order"),
        ("verdict", "It is worth merging with {money} and {markup}: each would teach at least 1 nat"),
        (
            "unworthy",
            "No candidate that was scored is worth a merge: none would cut the expected error by at least 95%",
        ),
        ("costs", "First place goes to {long}, but only {money} and {markup} would teach at least 1 nat"),
        ("costs", "Leaving cost aside, {markup} would teach most"),
        ("rewards", "With help from {markup} and twin, the treatment's average effect is estimated at"),
        ("trouble", "host could not take part. The host's own node says:"),
        ("waiting", "The best merge for host so far is with {markup}"),
        ("waiting", "The round is still waiting, so this may change."),
        ("cancelled", "The round was cancelled."),
    ],
)
def test_each_form_is_put_in_its_own_words(forms, federation, form, words):
    assert words.format(**vars(federation)) in said(forms[form])


def test_measures_that_agree_are_not_said_to_disagree(forms):
    assert not any("disagree" in said(forms[form]) for form in ("tie", "single", "error", "ranking"))


def test_the_smallest_error_may_lie_with_another_candidate():
    scores = [{"eig_cate": 3.7, "expected_error": 0.65}, {"eig_cate": 3.6, "expected_error": 0.6}]
    words = said(made_up(scores, disclosure={"outputs": ["eig_cate", "expected_error"]}))
    assert "is with A: it would cut the expected error in the treatment's effect by 35%. The measures disagree" in words
    assert words.endswith("But B would leave the smallest error, cutting it by 40%.")


def noised(*scores):
    entries = [{"eig_cate": s, "intervals": {"eig_cate": [s - 1, s + 1]}, "equivalent_patients": 9} for s in scores]
    entries[0]["too_close_to_call"] = ["B"] if scores[0] - scores[1] < 1.4 else []
    return made_up(entries, disclosure={"outputs": ["eig_cate"], "epsilon": 1})


def test_noise_is_never_passed_off_as_a_winner():
    assert noised(5, 4.5).answer == "A scored highest, but it is too close to call against B."
    assert noised(0.9, -2).answer.startswith("The noise that protects patients is too large")
    assert noised(8, 4).answer.endswith("is with A: it would teach as much as roughly 9 more patients at Site 0.")
    assert "B scored highest, counting cost, but it is too close" in noised(8, 4).with_costs({"A": 2.1, "B": 1}).answer
    shares = [{"shapley": 1.0, "shapley_se": 0.1}, {"shapley": 0.9, "shapley_se": 0.1}]
    assert "too close to call against B" in made_up(shares, disclosure={"outputs": ["shapley"]}).answer


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ({"eig_cate": 0.0, "equivalent_patients": 0}, "would teach Site 0 anything that this study can measure."),
        ({"eig_cate": 0.001, "equivalent_patients": 0}, "less than one more patient at Site 0."),
        ({"eig_cate": 2.0, "equivalent_patients": None}, "what no number of new patients at Site 0 could."),
    ],
)
def test_gains_at_the_extremes(scores, words):
    result = made_up([scores])
    assert result.answer.endswith(words)
    assert "None" not in page(result)


def test_a_long_ranking_is_all_in_the_table_and_only_its_head_in_the_chart():
    html = page(made_up([{"eig_cate": 30.0 - k, "equivalent_patients": 99 - k} for k in range(20)]))
    assert "The first 15 of 20 are drawn" in html
    assert html.count('scope="row"') == 20


def test_approximate_and_unfinished_parts_are_called_so():
    shares = [{"shapley": 2.0, "shapley_se": 0.1}, {"shapley": -0.5, "shapley_se": 0.1}]
    result = made_up(shares, disclosure={"outputs": ["shapley"]})
    best = {"members": ["A", "B"], "eig_cate": 1.5, "among": ["A", "B"], "search": "greedy"}
    html = page(Result(result.study, result.to_dict() | {"best_set": best}))
    assert all(words in html for words in ("a better one may exist", "the shares are estimates", "± 0.200"))
    unfinished = Result(result.study, result.to_dict() | {"incomplete": ["best_set"]})
    assert said(unfinished).endswith("The round did not finish the best set.")


def test_rounding_never_claims_all_or_nothing():
    assert [wording.percent(share) for share in (0.0004, 0.043, 0.996)] == ["less than 0.1%", "4.3%", "more than 99%"]


def test_every_reason_code_has_words():
    assert set(wording.REASONS) == {status_word(status) for status in pb.Status.values()} - {"ok"}


def test_a_report_replaces_only_a_report(forms, tmp_path):
    path = forms["ranking"].report(tmp_path / "board.html")
    assert "There is no answer" in forms["nobody"].report(path).read_text()
    for name in ("site.csv", "study.html"):
        (tmp_path / name).write_text("precious")
        with pytest.raises(InputError, match="would be lost"):
            forms["nobody"].report(tmp_path / name)
        assert (tmp_path / name).read_text() == "precious"


@pytest.mark.parametrize(
    ("path", "cause"),
    [("ours.csv", "would be lost"), ("no/a.html", "does not exist"), ("a.pdf", "in .html"), (".", "not an ordinary")],
)
def test_a_bad_path_fails_before_the_round(tmp_path, path, cause):
    """The study is missing too, and is read before any node starts."""
    (tmp_path / "ours.csv").write_text("x,t,y\n")
    ran = cli("simulate", "absent.toml", "--host", "ours.csv", "--candidate", "b.csv", "--report", path, cwd=tmp_path)
    assert (ran.returncode, ran.stdout) == (2, "")
    assert cause in ran.stderr


def test_the_command_reports_a_round_with_costs(forms, federation, tmp_path):
    costs = "--cost", "twin=20000", "--cost", f"{federation.long}=50000"
    ran = cli("report", forms["tie"].round, "--config", federation.root / "ann", *costs, cwd=tmp_path)
    assert ran.stdout.startswith("The best merge for host, counting cost, is with twin:"), ran.stderr
    html, gain = (tmp_path / "report.html").read_text(), forms["tie"].candidates[0].eig_cate
    assert f"{gain / 2:.3f} <small>per 10,000</small>" in html
