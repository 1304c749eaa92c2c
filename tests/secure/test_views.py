"""What a site sees of a session. Each check also runs on a deliberately broken build, where it must fail."""

import numpy as np
import pytest
from in_memory import run_task
from masks import record_openings
from support import make_rows, make_study

from shared.data.rows import Rows
from shared.mpc import dealing
from shared.protocols import gains, scoring
from shared.protocols.task import Kind, Task

MODES = {
    "scores": Task(make_study(disclosure={"outputs": ["eig_cate", "eig", "expected_error"]})),
    "verdict": Task(make_study(disclosure={"reveal": "verdict"}, verdict={"min_gain": 1})),
    "ranking": Task(make_study(disclosure={"reveal": "ranking"}, verdict={"min_gain": 1}), Kind.RANKING, 3),
    "private": Task(make_study(disclosure={"epsilon": 1})),
}
TABLES = [Rows(np.zeros((10, 2)), np.zeros(10), np.zeros(10)), make_rows(300), make_rows(100_000, treated=1)]
every_mode = pytest.mark.parametrize("task", MODES.values(), ids=MODES)


def session(task, host, candidate):
    return run_task(task, task.model.fit([host]), [task.model.summarise([candidate])] * task.candidates)


@pytest.fixture
def openings(monkeypatch):
    return record_openings(monkeypatch, rank=1)


def is_uniform(bits):
    """Each column of fair bits is within six standard deviations of a half."""
    return bool((abs(bits.mean(axis=0) - 0.5) < 3 / np.sqrt(len(bits))).all())


def check_uniform(task, rows, openings):
    """Across repeats with the same inputs, so a mask that was constant or short would show at its own place."""
    repeats, received = 12, []
    for _ in range(repeats):
        received.append(b"".join(message for site in session(task, TABLES[1], rows).received[:2] for message in site))
    single = np.concatenate([np.full(len(value), xor and set(value) <= {0, 1}) for value, xor in openings])
    words = np.concatenate([value for value, _ in openings])
    assert is_uniform(words[single][:, None]), "opened bits"
    wide = words[~single]
    assert is_uniform(np.unpackbits(wide.view(np.uint8)).reshape(-1, 64)), "opened words"
    assert is_uniform(np.unpackbits(np.diff(wide).view(np.uint8)).reshape(-1, 64)), "their differences"
    assert len(np.unique(wide)) == len(wide), "a repeat"
    shares = np.frombuffer(b"".join(received), np.int64)
    assert is_uniform(np.unpackbits(shares[(shares >> 1) != 0].view(np.uint8)).reshape(-1, 64)), "received shares"
    assert ((shares >> 1) == 0).sum() <= single.sum() * (1 + task.candidates), "received in the clear"


@every_mode
@pytest.mark.parametrize("rows", [TABLES[0], TABLES[2]], ids=["zeros", "large"])
def test_what_a_site_opens_is_uniform_whatever_the_input(task, rows, openings):
    check_uniform(task, rows, openings)


BAD_MASKS = {
    "none": lambda take: lambda stream, size: take(stream, size) * 0,
    "short": lambda take: lambda stream, size: take(stream, size) >> 8,
    "reused": lambda take: lambda stream, size: take(dealing.Stream(bytes(32)), size),
}


@pytest.mark.parametrize("break_masks", BAD_MASKS.values(), ids=BAD_MASKS)
def test_bad_masks_fail_that_check(break_masks, openings, monkeypatch):
    monkeypatch.setattr(dealing.Stream, "take", break_masks(dealing.Stream.take))
    with pytest.raises(AssertionError, match=r"opened|differences|repeat"):
        check_uniform(MODES["scores"], TABLES[0], openings)


def check_sizes(task_for):
    sizes = [session(task_for(rows), rows, rows).sizes for rows in TABLES]
    assert sizes[0] == sizes[1] == sizes[2]


@every_mode
def test_traffic_has_the_same_sizes_and_counts_for_any_data(task):
    check_sizes(lambda rows: task)


def test_a_plan_fitted_to_the_row_count_fails_that_check():
    with pytest.raises(AssertionError):
        check_sizes(lambda rows: Task(make_study(limits={"max_rows": len(rows)})))


def check_candidates_learn_nothing(task, openings):
    """All that a candidate receives belongs to a masked opening, and no opened word is as small as a result."""
    transcript = session(task, TABLES[1], make_rows(500, seed=1))
    assert transcript.results[0].candidates
    assert all(not result.candidates and result.for_mediator is None for result in transcript.results[1:])
    assert [len(message) for message in transcript.received[1]] == [value.nbytes for value, _ in openings]
    assert all((abs(value) > 2**24).all() for value, xor in openings if not xor), "a result was opened to all"


@every_mode
def test_a_candidate_receives_no_score(task, openings):
    check_candidates_learn_nothing(task, openings)


@every_mode
def test_opening_to_everyone_fails_that_check(task, openings, monkeypatch):
    monkeypatch.setattr(scoring, "reveal", lambda party, share: (party.open_masked(share), None)[not party.is_host])
    with pytest.raises(AssertionError, match="opened to all"):
        check_candidates_learn_nothing(task, openings)


@pytest.mark.parametrize(("mode", "words"), [("scores", 3), ("verdict", 1), ("ranking", 6)])
def test_the_host_receives_one_word_beyond_the_masked_openings_for_each_thing_disclosed(mode, words, openings):
    task = MODES[mode]
    transcript = session(task, TABLES[1], TABLES[1])
    masked = sum(value.nbytes for value, _ in openings)
    assert sum(map(len, transcript.received[0])) == task.candidates * (masked + 8 * words)


def check_repeats_agree():
    task = Task(make_study(disclosure={"resolution": 0.7}))  # the true scores lie well inside their steps
    assert len({str(session(task, TABLES[1], make_rows(200, seed=3)).results[0].candidates) for _ in range(25)}) == 1


def test_repeats_cannot_average_the_rounding_away():
    check_repeats_agree()


def test_probabilistic_rounding_fails_that_check(monkeypatch):
    monkeypatch.setattr(gains, "floor_divide", gains.truncate)
    with pytest.raises(AssertionError):
        check_repeats_agree()
