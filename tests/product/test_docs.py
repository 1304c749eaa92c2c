"""Every command in the docs runs. The administrator's page needs machines of its own: see tests/operations."""

import os
import re
import subprocess

import pytest
from support import MERGEWORTH, ROOT

from mergeworth import Source, Study
from mergeworth.simulation.demo import write_hospitals
from mergeworth.simulation.sandbox import Sandbox
from shared.net.federation import Role

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
IN_A_FEDERATION = ["analyst.md", "steward.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    """The scripts that set up and test the checkout are what is running now."""
    return "".join(block for block in blocks(page, "sh") if not block.startswith("scripts/"))


def follow(page, folder):
    environment = os.environ | {"PATH": f"{MERGEWORTH.parent}{os.pathsep}{os.environ['PATH']}"}
    run = subprocess.run(["bash", "-ec", commands(page)], cwd=folder, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p) and p not in (*IN_A_FEDERATION, "administrator.md")])
def test_a_page_runs_in_an_empty_folder(page, tmp_path):
    assert follow(page, tmp_path)


def test_the_analysts_and_the_stewards_pages_run_in_a_federation(tmp_path):
    study, host, candidates = write_hospitals(tmp_path)
    sources = {path.stem: Source(file=path) for path in candidates if path.stem in ("Riverside", "Lakeview")}
    with Sandbox() as sandbox:
        sandbox.start(study, host.stem, Source(file=host), sources, rounds=10)
        (tmp_path / "analyst").symlink_to(sandbox.configs[Role.ANALYST, "analyst"])
        (tmp_path / "Riverside").symlink_to(sandbox.configs[Role.CANDIDATE, "Riverside"])
        assert "gain for cost" in follow("analyst.md", tmp_path)
        assert "entries are intact" in follow("steward.md", tmp_path)


def test_the_example_study_loads():
    assert Study.parse(blocks("study.md", "toml")[0], "study.md").verdict


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
