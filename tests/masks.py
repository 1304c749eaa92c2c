"""For the tests that a site sees only masked words."""

import numpy as np
from scipy.stats import chisquare

from shared.mpc.party import Party


def record_openings(monkeypatch, rank):
    """A list that gains every value that this party opens, flattened, with whether it was by xor."""
    seen, open_masked = [], Party.open_masked

    def recording(party, share, xor=False):
        opened = open_masked(party, share, xor)
        if party.rank == rank:
            seen.append((opened.flatten(), xor))
        return opened

    monkeypatch.setattr(Party, "open_masked", recording)
    return seen


def assert_uniform_bytes(data):
    counts = np.bincount(np.frombuffer(data, np.uint8), minlength=256)
    assert np.abs(counts - counts.mean()).max() < 7 * counts.mean() ** 0.5
    assert chisquare(counts).pvalue > 1e-9


def assert_uniform(words):
    """None is as small as a result. So this is not for the single bits that a comparison opens."""
    assert (np.abs(words) > 1 << 16).all()
    assert_uniform_bytes(words.tobytes())
