import pytest

from shared.data.formats import base, text


@pytest.fixture
def small_batches(monkeypatch):
    """Small tables then take the ways that large ones do."""
    monkeypatch.setattr(text, "HEAD_CHARACTERS", 400)
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 300)
    monkeypatch.setattr(base, "BATCH_CELLS", 40)
