"""What each party sees of a joint protocol: sizes that the study fixes, fresh uniform words, and one stated result."""

import in_memory
import numpy as np
import pytest
from federations import Joint, hospitals, rewards_study
from masks import assert_uniform, record_openings
from support import make_rows, make_study

from shared.mpc.party import HOST, Party
from shared.protocols import coalitions
from shared.protocols.plan import Grid
from shared.protocols.task import Kind

SMALL = {"coalitions": 1, "max_rows": 500}
MODES = {
    "exhaustive": (make_study(1, limits=SMALL), Kind.BEST_SET, 3, 2),
    "greedy": (make_study(0, limits=SMALL), Kind.BEST_SET, 10, 2),
    "exact": (make_study(1, limits=SMALL), Kind.SHAPLEY, 3, 0),
    "learned": (make_study(0, limits=SMALL), Kind.SHAPLEY, 9, 0),
    "sampled": (make_study(0, limits=SMALL | {"estimator": "sampled"}), Kind.SHAPLEY, 9, 0),
    "rewards": (rewards_study(1, limits=SMALL), Kind.REWARDS, 2, 0),
}


class Watched:
    """A run, with every opening as the host put it together."""

    def __init__(self, joint):
        self.joint, self.revealed, send_to_host = joint, [], Party.send_to_host

        def revealing(party, share):
            others = send_to_host(party, share)
            self.revealed += [share + sum(others)] * party.is_host
            return others

        with pytest.MonkeyPatch.context() as patch:
            openings = record_openings(patch, HOST)
            patch.setattr(Party, "send_to_host", revealing)
            self.transcript = joint.run()
        self.masked = [words for words, _ in openings]


@pytest.fixture(scope="module", params=MODES)
def runs(request):
    """Two runs on the same rows, and one on rows that are as unlike them as can be."""
    study, kind, candidates, best = MODES[request.param]
    numbers = len(study.covariates)
    joint = Joint(study, kind, hospitals(1 + candidates, numbers), best)
    assert coalitions.is_exhaustive(joint.task) == (request.param in ("exhaustive", "exact", "rewards"))
    unlike = [make_rows(500 - 48 * k, numbers, seed=k, treated=k % 2) for k in range(1 + candidates)]
    return Watched(joint), Watched(joint), Watched(Joint(study, kind, unlike, best))


def test_sizes_do_not_depend_on_the_data(runs):
    assert runs[0].transcript.sizes == runs[2].transcript.sizes


def assert_fresh_and_uniform(once, again):
    """Each message is uniform words, or the single bits of a conversion, and shares no mask with a repeat."""
    is_bits = [((message | 1) == 1).all() for message in once]
    bits, words = ([(a, b) for a, b, flag in zip(once, again, is_bits, strict=True) if flag == f] for f in (1, 0))
    first, second = np.concatenate(words, axis=1)
    assert len(np.unique(first)) == len(first)
    for sample in (first, first - second, first ^ second):
        assert_uniform(sample)
    first, second = np.concatenate(bits, axis=1)
    for sample in (first, first ^ second):
        assert abs(sample.mean() - 0.5) < 3.5 / len(sample) ** 0.5


def test_every_opening_is_fresh_and_uniform(runs):
    assert_fresh_and_uniform(runs[0].masked, runs[1].masked)


@pytest.mark.parametrize("rank", [0, 1, -1])
def test_all_that_a_site_receives_is_fresh_and_uniform(runs, rank):
    once, again = ([np.frombuffer(m, np.int64) for m in run.transcript.received[rank]] for run in runs[:2])
    assert_fresh_and_uniform(once, again)


def test_only_the_stated_result_is_opened_and_a_repeat_tells_no_more(runs):
    run, task = runs[0], runs[0].joint.task
    host, *candidates = run.transcript.results
    assert not any(outcome.candidates or outcome.best_set for outcome in candidates)
    if task.kind == Kind.REWARDS:
        assert not (run.revealed or host.candidates or host.best_set)
        assert host.for_mediator.shape == (7, 3)
        return
    (opened,), step = run.revealed, Grid.of(task.study, task.model.shape).step
    if task.kind == Kind.BEST_SET:
        stated = [k in host.best_set["members"] for k in range(task.candidates)] + [host.best_set["eig_cate"] / step]
    else:
        stated = [[nats / step for nats in candidate.values()] for candidate in host.candidates]
    assert opened == pytest.approx(np.array(stated), abs=1e-3)
    assert (opened == runs[1].revealed[0]).all()
    assert all(outcome.for_mediator is None for outcome in run.transcript.results)


def test_the_dealer_cannot_predict_what_a_site_sends_the_mediator(monkeypatch):
    """With the dealer's randomness fixed, the sites' shares repeat, but what they send does not."""
    joint, sent = Joint(rewards_study(), Kind.REWARDS, hospitals(3)), []
    monkeypatch.setattr("shared.mpc.logdet.fresh_seed", lambda: bytes(32))
    for _ in range(2):
        monkeypatch.setattr(in_memory, "fresh_seed", iter(bytes([k]) * 32 for k in range(3)).__next__)
        sent.append(joint.run())
    assert sent[0].received[0] == sent[1].received[0]
    first, second = (np.array([outcome.for_mediator for outcome in run.results]) for run in sent)
    assert (np.abs(first - second) > 1 << 16).all()
    assert (first.sum(axis=0) == second.sum(axis=0)).all()
