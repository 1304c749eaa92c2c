"""One federation of real nodes, whose rounds give a result in each of its forms."""

import os
import shutil

import pytest
from nodes import Nodes, eventually
from selenium import webdriver
from support import make_rows, make_study

MARKUP, MONEY, LONG = (
    "<img src=x onerror=alert(1)>",
    r"$5 & $\frac{6 [red]{{7*7}}",
    "東京 " + "Universitätsklinikum" * 6,
)


def study_of(name, **tables):
    return make_study(name=f"<i>{name}", **tables)


REWARDS = study_of("rewards", outcome={"column": "y", "range": [-15, 15]}, rewards={"mediator": "coordinator"})


@pytest.fixture(scope="session")
def federation(tmp_path_factory):
    """MARKUP teaches most about the effect, and MONEY, which treats few, about the whole model. LONG is twin's twin."""
    rows = {MARKUP: make_rows(400, seed=1), MONEY: make_rows(9000, seed=2, treated=0.01), "tiny": make_rows(4)}
    rows |= {LONG: make_rows(50, seed=3), "twin": make_rows(50, seed=3)}
    root = tmp_path_factory.mktemp("federation")
    with Nodes(root, rows, policy={"total_epsilon": 1000}) as nodes:
        (root / "rewards.toml").write_text(REWARDS.to_toml())
        nodes.configure("host", studies=[str(root / "rewards.toml")])
        nodes.markup, nodes.money, nodes.long = MARKUP, MONEY, LONG
        yield nodes.start()


@pytest.fixture(scope="session")
def forms(federation):
    def run(study, *names, **options):
        federation.approve(study, *names)
        return client.results(client.wait(client.start(study, candidates=names, **options)))

    def disclosing(name, verdict=None, **disclosure):
        return study_of(name, disclosure=disclosure, verdict=verdict)

    three, outputs = (MARKUP, MONEY, LONG), ["eig_cate", "eig", "expected_error", "shapley"]
    with federation.client() as client:
        plain = study_of("plain")
        forms = {
            "scores": run(plain),
            "tie": run(plain, LONG, "twin"),
            "single": run(plain, "twin"),
            "nobody": run(plain, "tiny"),
            "everything": run(disclosing("all", {"min_gain": 1}, outputs=outputs, best_up_to=2), *three, best=2),
            "error": run(disclosing("error", outputs=["expected_error"]), *three),
            "shapley": run(disclosing("shares", outputs=["shapley"]), *three),
            "ranking": run(disclosing("order", reveal="ranking"), *three),
            "verdict": run(disclosing("verdict", {"min_gain": 1}, reveal="verdict"), *three),
            "unworthy": run(disclosing("unworthy", {"min_error_fall": 0.95}), *three),
            "noised": run(disclosing("noised", epsilon=100), LONG, "twin"),
            "rewards": run(REWARDS, MARKUP, "twin"),
        }
        forms["costs"] = forms["everything"].with_costs({MARKUP: 4e6, MONEY: 2.5e6, LONG: 1e5})
        absent = study_of("absent", outcome={"column": "absent"})
        forms["trouble"] = client.results(client.wait(client.start(absent)))
        federation.approve(slow := study_of("slow"), MARKUP, MONEY)
        round = client.start(slow, candidates=three, patience=600)
        eventually(lambda: client.status(round).state == "waiting")
        forms["waiting"] = eventually(lambda: (now := client.results(round)).state == "waiting" and now)
        client.wait(client.cancel(round))
        forms["cancelled"] = client.results(round)
    return forms


@pytest.fixture(scope="session")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage")
    for flag in ("headless", "no-first-run", *(f"disable-{part}" for part in quiet)):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver
