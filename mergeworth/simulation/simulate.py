"""A secure round among real nodes, on tables that one person holds."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from candidate_node.steward import Steward
from mergeworth.client import Client
from mergeworth.result import Result, require_costs
from mergeworth.simulation import inputs
from mergeworth.simulation.inputs import Table
from mergeworth.simulation.sandbox import Event, Sandbox
from shared.config import Member
from shared.errors import InputError
from shared.net.federation import Role
from shared.protocols.admission import require_round
from shared.protocols.task import MAX_ATTEMPTS, Kind
from shared.study import Study

Progress = Callable[[float | None, str], object]

_TIMEOUT_SECONDS = 120
"""Every node shares this machine's cores, so a long silence need not be a fault."""


def simulate(
    study: Study | str | Path,
    *,
    host: Table | None = None,
    candidates: Mapping[str, Table] | Iterable[Table] | None = None,
    pooled: Table | None = None,
    site_column: str | None = None,
    host_site: str | None = None,
    sites: Sequence[str] | None = None,
    best: int = 0,
    costs: Mapping[str, float] | None = None,
    repeat: int = 1,
    progress: Progress = lambda done, doing: None,
    logs: bool = False,
) -> Result:
    """Run a coordinator, a host and its candidates as processes over mutual TLS, and give the host's result.

    Give either `host` and `candidates`, or `pooled` with `site_column` and `host_site`. A table is a path, or a
    pandas or Polars frame. A candidate whose table is bad has its cause printed, and is listed as unavailable.
    With `repeat`, the result is the last of that many fresh rounds, and `seconds` is their median.
    """
    study = study if isinstance(study, Study) else Study.load(study)
    if best < 0 or repeat < 1:
        raise InputError("`best` cannot be negative, and `repeat` must be at least 1.")
    if best:
        table = study.to_table()
        table["disclosure"] = table.get("disclosure", {}) | {"best_up_to": max(best, study.disclosure.best_up_to)}
        study = Study.from_table(table, f"a best set of {best}")

    def on_log(event: Event) -> None:
        if logs:
            print(json.dumps(event), file=sys.stderr)
        if event.get("event") == "fitting":
            progress(event["done"] or None, "Fitting the host's model")

    progress(None, "Starting the nodes")
    with Sandbox(on_log) as sandbox:
        by_site, in_one = (host, candidates), (pooled, site_column, host_site, sites)
        if host is not None and candidates is not None and all(part is None for part in in_one):
            found = inputs.separate(host, candidates, sandbox.folder)
        elif pooled is not None and site_column and host_site is not None and all(part is None for part in by_site):
            found = inputs.pooled(study, pooled, site_column, host_site, sites, sandbox.folder)
        else:
            raise InputError("give either a host and its candidates, or a pooled table, its site column and host site.")
        require_round(study, len(found.candidates), best)
        if costs:
            require_costs(study, costs, list(found.candidates), needed=[])
        sandbox.start(study, *found, rounds=repeat * len(Kind) * MAX_ATTEMPTS)
        for name, cause in sandbox.failures.items():
            print(f"candidate {name} is unavailable: {cause}", file=sys.stderr)
        result = _run_rounds(sandbox, study, found, best, repeat, progress)
    return result.with_costs(costs) if costs else result


def _run_rounds(
    sandbox: Sandbox, study: Study, sites: inputs.Sites, best: int, repeat: int, progress: Progress
) -> Result:
    seconds = []
    with Client(sandbox.configs[Role.OPERATOR, "operator"]) as operator:
        operator.sites()  # the clock should not count this link's handshake
        for number in range(repeat):
            progress(number / repeat or None, "Computing under shares")
            began = time.perf_counter()
            options: dict[str, Any] = {"candidates": list(sites.candidates), "best": best, "timeout": _TIMEOUT_SECONDS}
            round = operator.wait(operator.start(study, host=sites.host, **options))
            seconds.append(time.perf_counter() - began)
    with Client(sandbox.configs[Role.ANALYST, "analyst"]) as analyst:
        document = analyst.results(round).to_dict()
    document["seconds"] = statistics.median(seconds)
    if "reward" in document:  # only a simulation holds every site's, and the mediator's view too
        stewards = {
            name: Steward(Member.load(sandbox.configs[Role.CANDIDATE, name])) for name in document["collaborators"]
        }
        rewards = [{"name": name, **steward.reward(round.id)["reward"]} for name, steward in stewards.items()]
        document["rewards"] = [{"name": sites.host, **document["reward"]}, *rewards]
        document["welfare"] = round.to_dict()["welfare"]
    return Result(study, document, simulated=True)
