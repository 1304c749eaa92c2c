"""A round's result, as its host holds it."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, SupportsFloat, overload

from mergeworth.report.answer import Answer, sites_of
from mergeworth.report.destination import require_destination
from shared.documents import suggest
from shared.errors import InputError
from shared.files import write_atomically
from shared.study import Study

if TYPE_CHECKING:
    import pandas
    import polars


class Entry(SimpleNamespace):
    """A candidate. Its attributes are the keys of its JSON: `name`, and whatever the round disclosed."""

    name: str

    if TYPE_CHECKING:

        def __getattr__(self, key: str) -> Any: ...


@dataclass(frozen=True, repr=False)
class Result:
    """In a notebook it displays as the answer, a table and a chart."""

    study: Study
    _document: dict[str, Any]
    simulated: bool = False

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
    def state(self) -> str:
        """`done` once the round has ended with a score. Otherwise `running`, `waiting`, `failed` or `cancelled`."""
        return self._document["state"]

    @property
    def answer(self) -> str:
        """The sentence that opens the report."""
        return Answer(self.study, self._document).sentence

    @property
    def candidates(self) -> list[Entry]:
        """In rank order."""
        return [Entry(**candidate) for candidate in self._document["candidates"]]

    @property
    def not_scored(self) -> dict[str, str]:
        return {entry["name"]: entry["reason"] for entry in self._document["not_scored"]}

    @property
    def best_set(self) -> dict[str, Any] | None:
        return copy.deepcopy(self._document.get("best_set"))

    @overload
    def to_frame(self, library: Literal["pandas"] = ...) -> "pandas.DataFrame": ...
    @overload
    def to_frame(self, library: Literal["polars"]) -> "polars.DataFrame": ...
    def to_frame(self, library: str = "pandas") -> "pandas.DataFrame | polars.DataFrame":
        """A row for each scored candidate, in rank order, or for each reward. Intervals become two columns."""
        if library not in ("pandas", "polars"):
            raise InputError(f"a frame comes from 'pandas' or 'polars', and not from {library!r}.")
        rows = sites_of(self.to_dict())
        for row in rows:
            row.pop("interval", None)
            for output, (low, high) in row.pop("intervals", {}).items():
                row |= {f"{output}_low": low, f"{output}_high": high}
        keys = dict.fromkeys(["name", *(key for row in rows for key in row)])
        return import_module(library).DataFrame({key: [row.get(key) for row in rows] for key in keys})

    def report(self, path: str | Path, *, note: str = "") -> Path:
        """Write the HTML report, with `note` under its answer. Only an earlier report is ever replaced."""
        from mergeworth.report.page import page

        require_destination(path := Path(path))
        write_atomically(path, page(self, note).encode(errors="replace"))
        return path

    def _repr_html_(self) -> str:
        from mergeworth.report.page import notebook_output

        return notebook_output(self)

    def __repr__(self) -> str:
        from mergeworth.tables import as_text, result_lines

        return as_text(result_lines(self))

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
            cost = float(costs[candidate["name"]])
            candidate |= {"cost": cost, "gain_for_cost": gain / cost}
            candidate.pop("too_close_to_call", None)  # it speaks of the order by gain
        for candidate in candidates:
            candidate["rank"] = 1 + sum(other["gain_for_cost"] > candidate["gain_for_cost"] for other in candidates)
        candidates.sort(key=lambda candidate: (candidate["rank"], candidate["name"]))
        return replace(self, _document=document)


def require_costs(study: Study, costs: Mapping[str, float], known: list[str], needed: list[str]) -> None:
    if study.disclosure.reveal != "scores" or study.rewards:
        raise InputError("ranking by gain for cost needs the scores, and this study does not reveal them.")
    for name, cost in costs.items():
        if name not in known:
            raise InputError(f"there is a cost for {name!r}, which is not a candidate.{suggest(name, known)}")
        if not (isinstance(cost, SupportsFloat) and math.isfinite(cost) and cost >= 1e-100):
            raise InputError(f"the cost of {name!r} must be a positive number.")
    if missing := [name for name in needed if name not in costs]:
        raise InputError(f"there is no cost for {missing[0]!r}. Give one for every candidate.")
