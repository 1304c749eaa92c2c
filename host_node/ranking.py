"""From a round's findings to its result: the JSON document that analysts read."""

from typing import Any

from host_node.equivalence import OwnPatients
from host_node.store import Finding, Record
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import ENDED, state_word, status_word
from shared.protocols import noise
from shared.protocols.task import Outcome, Task, kinds_of
from shared.study import Study


def finding_of(task: Task, names: list[str], outcome: Outcome, own: OwnPatients | None) -> Finding:
    """What was opened, and what the host can work out from that and its own rows."""
    found: dict[str, Any] = {"candidates": outcome.candidates}
    for scores in outcome.candidates:
        opened = [output for output in task.study.disclosure.outputs if output in scores and output != "shapley"]
        if opened and own:
            scores["equivalent_patients"] = own.equivalent(opened[0], scores[opened[0]])
            if "expected_error" in scores:
                found["host_expected_error"] = own.expected_error
        if task.study.disclosure.epsilon:
            margin = noise.margin(task.study)
            intervals = {output: [scores[output] - margin, scores[output] + margin] for output in opened}
            scores |= {"interval": intervals[opened[0]], "intervals": intervals}
    if outcome.best_set:
        members = sorted(names[index] for index in outcome.best_set["members"])
        found["best_set"] = outcome.best_set | {"members": members, "among": sorted(names)}
    return Finding(task.kind, names, found)


def result_of(record: Record, findings: list[Finding]) -> dict[str, Any]:
    round, study = record.round, Study.parse(record.study, "a stored study")
    candidates, extras = dict[str, dict[str, Any]](), dict[str, Any]()
    for finding in findings:
        for name, scores in zip(finding.candidates, finding.found.get("candidates", ()), strict=False):
            candidates.setdefault(name, {}).update(scores)
        extras |= {key: value for key, value in finding.found.items() if key != "candidates"}
    ranked = _ranked(study, candidates)
    took_part = [c.name for c in round.candidates if c.status == pb.STATUS_OK] if "reward" in extras else []
    scored = {candidate["name"] for candidate in ranked} | set(took_part)
    missing = [c for c in round.candidates if c.name not in scored]

    result = {"study": study.name, "round": round.id, "seconds": round.seconds, "candidates": ranked}
    result["not_scored"] = [{"name": c.name, "reason": _reason(c.status, round.state)} for c in missing]
    result |= {"host": round.host, "state": state_word(round.state), "fingerprint": round.fingerprint, **extras}
    if study.rewards:
        result["collaborators"] = took_part
    elif round.state in ENDED and ranked:
        done = {finding.kind for finding in findings}
        if incomplete := [kind for kind in kinds_of(study, round.best) if kind not in done]:
            result["incomplete"] = incomplete
    return result | ({"trouble": record.trouble} if record.trouble else {})


def _reason(status: int, state: int) -> str:
    if status in (pb.STATUS_PENDING, pb.STATUS_OK):
        return "unavailable" if state in ENDED else "pending"
    return status_word(status)


def _ranked(study: Study, candidates: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """In rank order, and equal scores share a rank. Under `verdict` there is no order but the names'."""
    named = [{"name": name, **candidates[name]} for name in sorted(candidates)]
    if study.disclosure.reveal == "verdict":
        return named
    if study.disclosure.reveal == "scores":
        # If the shares of the gain could not be had, the next output ranks.
        first = next((o for o in study.disclosure.outputs if any(o in candidate for candidate in named)), "")
        sign = -1 if first == "expected_error" else 1
        named = [candidate for candidate in named if first in candidate]
        gains = [sign * candidate[first] for candidate in named]
        named = [
            {"name": candidate["name"], "rank": 1 + sum(other > gain for other in gains)} | candidate
            for candidate, gain in zip(named, gains, strict=True)
        ]
        if study.disclosure.epsilon:
            margin = noise.margin_of_difference(study)
            for candidate in named:
                close = (other for other in named if abs(other[first] - candidate[first]) <= margin)
                candidate["too_close_to_call"] = [other["name"] for other in close if other is not candidate]
    return sorted(named, key=lambda candidate: candidate["rank"])
