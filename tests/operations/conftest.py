import pytest
from nodes import Nodes
from support import make_rows, make_study

from mergeworth.simulation.sandbox import free_addresses


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    """A federation that tests may use but not change. Its host lists `study.toml`, and its coordinator has metrics."""
    root = tmp_path_factory.mktemp("running")
    (root / "study.toml").write_text(make_study().to_toml())
    with Nodes(root, {"north": make_rows(50, seed=1)}) as nodes:
        nodes.configure("host", studies=[root / "study.toml"])
        nodes.configure("hub", metrics=free_addresses(1)[0])
        nodes.approve(make_study())
        yield nodes.start()
