"""A round's result, as its host holds it."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from shared.documents import suggest
from shared.errors import InputError
from shared.study import Study


class Entry(SimpleNamespace):
    """A candidate. Its attributes are the keys of its JSON: `name`, and whatever the round disclosed."""

    name: str

    if TYPE_CHECKING:

        def __getattr__(self, key: str) -> Any: ...


@dataclass(frozen=True, repr=False)
class Result:
    study: Study
    _document: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        return copy.deepcopy(self._document)

    @property
    def round(self) -> str:
        return self._document["round"]

    @property
    def seconds(self) -> float:
        return self._document["seconds"]

    @property
    def candidates(self) -> list[Entry]:
        """In rank order."""
        return [Entry(**candidate) for candidate in self._document["candidates"]]

    @property
    def not_scored(self) -> dict[str, str]:
        return {entry["name"]: entry["reason"] for entry in self._document["not_scored"]}

    @property
    def best_set(self) -> dict[str, Any] | None:
        return self._document.get("best_set")

    def with_costs(self, costs: Mapping[str, float]) -> "Result":
        """Ranked by gain for cost. The costs never leave this process.

        The gain is the study's first output, or for `expected_error` its fall.
        """
        document, first = self.to_dict(), self.study.disclosure.outputs[0]
        candidates, known = document["candidates"], [*(c.name for c in self.candidates), *self.not_scored]
        require_costs(self.study, costs, known, needed=[candidate["name"] for candidate in candidates])
        if any(first not in candidate for candidate in candidates):
            raise InputError(f"this round did not give {first!r}, so it cannot be ranked by gain for cost.")
        for candidate in candidates:
            fall = first == "expected_error"
            gain = document["host_expected_error"] - candidate[first] if fall else candidate[first]
            candidate |= {"cost": costs[candidate["name"]], "gain_for_cost": gain / costs[candidate["name"]]}
            candidate.pop("too_close_to_call", None)  # it speaks of the order by gain
        for candidate in candidates:
            candidate["rank"] = 1 + sum(other["gain_for_cost"] > candidate["gain_for_cost"] for other in candidates)
        candidates.sort(key=lambda candidate: (candidate["rank"], candidate["name"]))
        return Result(self.study, document)


def require_costs(study: Study, costs: Mapping[str, float], known: list[str], needed: list[str]) -> None:
    if study.disclosure.reveal != "scores" or study.rewards:
        raise InputError("ranking by gain for cost needs the scores, and this study does not reveal them.")
    for name, cost in costs.items():
        if name not in known:
            raise InputError(f"there is a cost for {name!r}, which is not a candidate.{suggest(name, known)}")
        if not (math.isfinite(cost) and cost >= 1e-100):
            raise InputError(f"the cost of {name!r} must be a positive number.")
    if missing := [name for name in needed if name not in costs]:
        raise InputError(f"there is no cost for {missing[0]!r}. Give one for every candidate.")
