"""The commands' JSON documents, as words and tables for a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.table import Table

from mergeworth.tables import brief, grid

Document = dict[str, Any]
Part = str | Table


def _names(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))


def noise(found: Document) -> Iterator[Part]:
    yield (
        f"Wrote {found['out']}: the noised {found['kind']} of about {found['noised_rows']} rows, at "
        f"ε = {found['epsilon']:g} for {found['neighbours']}. Each further copy spends ε again."
    )
    if found.get("has_outcome") is False:
        yield "The outcome is left out. It needs its column in the file, and `range` or `event` in the study."


def synthesis(found: Document) -> Iterator[Part]:
    yield f"Wrote {', '.join(found['files'])}: {found['rows']} rows, by {found['method']} CART."
    if names := found["identifiers_replaced"]:
        yield f"Replaced by serial labels, since they look like identifiers: {_names(names)}. --keep undoes this."
    if count := found["originals_breaking_zeros"]:
        yield f"{count} of the original's rows break a structural zero. No row of a copy does."
    yield from _matches(found["risk"])
    if found["method"] == "conditional":
        yield from _positions(found["risk"])
    if found["guard"]:
        redrawn = sum(copy["redrawn"] for copy in found["risk"]["copies"])
        yield f"{redrawn} draws reproduced a unique original or broke a structural zero, and were drawn again."
    yield found["warning"]


def _columns(columns: Document, copy: str) -> Iterator[Part]:
    reasons = {
        "only_in_original": f"Not in {copy}",
        "only_in_copy": f"Only in {copy}",
        "identifiers": "Like identifiers",
    }
    yield from (f"{why}, so not compared: {_names(columns[key])}." for key, why in reasons.items() if columns[key])
    for name, count in columns["identifiers_copied"].items():
        if count:
            yield f"Warning: {count} rows of {copy} hold a real value of {name!r}."


def utility(found: Document) -> Iterator[Part]:
    yield f"{found['rows']['original']} rows in the original, and {found['rows']['copy']} in the copy."
    yield from _columns(found["columns"], "the copy")
    summaries, keys = found["summaries"], ("statistics", "bias", "mae", "rmse", "mape", "cv", "past_threshold")
    yield grid(
        ("Errors of", "Number", "Bias", "MAE", "RMSE", "MAPE %", "CV %", f"Past {summaries['threshold_percent']:g}%"),
        ((kind, *map(summaries[kind].get, keys)) for kind in ("counts", "means", "correlations") if summaries[kind]),
    )
    if counts := summaries["counts"]:
        yield f"Total absolute error of a variable's shares, on average: {counts['total_absolute_error_of_shares']:.3g}"
    yield grid(
        ("Margin", "Chi-square", "df", "p", "KS", "p", "Unseen levels"),
        (
            (
                m["variable"],
                *m["chi_square"].values(),
                *(m["ks"].values() if m["ks"] else [None] * 2),
                m["unseen_levels"],
            )
            for m in found["margins"]
        ),
    )
    if effect := found["effect"]:
        yield f"Treatment effect: {effect['analysis']}. The intervals overlap by {brief(effect['interval_overlap'])}."
        estimates = ((table, *(effect[table] or {}).values()) for table in ("original", "copy"))
        yield grid(("Table", "Estimate", "95% from", "to"), estimates)
    else:
        yield "No treatment effect: it needs an outcome in both tables, and --study or --treatment and --outcome."
    yield grid(("Model", "pMSE", "Ratio"), ((name, p["pmse"], p["ratio"]) for name, p in found["pmse"].items()))
    yield "The right model gives a ratio near 1. Far above, the copy is unlike the original; near 0, it repeats it."


def _mean(counts: Sequence[int]) -> float:
    return sum(k * count for k, count in enumerate(counts)) / sum(counts)


def _matches(found: Document) -> Iterator[Part]:
    yield f"{found['unique_originals']} of {found['rows']} originals are unique in {len(found['variables'])} variables."
    keys = "copy", "rows", "exact_matches", "uniques_reproduced"
    yield grid(
        ("Copy", "Rows", "Exact matches", "Uniques reproduced", "Variables shared with nearest"),
        ((*map(copy.get, keys), _mean(copy["shared_with_nearest"])) for copy in found["copies"]),
    )
    yield f"A real patient shares {_mean(found['shared_with_nearest']):.3g} variables with the nearest other."
    yield "In every copy: {records} originals, {unique} of them unique.".format(**found["in_every_copy"])


def _positions(found: Document) -> Iterator[Part]:
    paired = {copy["copy"]: copy["by_position"] for copy in found["copies"] if copy["by_position"]}
    if not paired:
        return
    counts = zip(*(copy["unchanged"] for copy in paired.values()), strict=True)
    yield grid(("Variables unchanged", *paired), ((k, *row) for k, row in enumerate(counts) if any(row)))
    shares = zip(*(copy["variables"] for copy in paired.values()), strict=True)
    rows = ((row[0]["variable"], *(entry["preserved"] for entry in row), row[0]["by_chance"]) for row in shares)
    yield grid(("Share preserved", *paired, "By chance"), rows)


def risk(found: Document) -> Iterator[Part]:
    yield from _matches(found)
    for copy in found["copies"]:
        yield from _columns(copy["columns"], copy["copy"])
        if copy["zeros_broken"] is not None:
            yield f"{copy['zeros_broken']} rows of {copy['copy']} break a structural zero."
    yield "What follows pairs rows by position. It skips a copy of another length, and a shuffled copy shows chance."
    yield from _positions(found)
    if record := found["record"]:
        yield f"Row {record['row']} comes through a fully conditional CART with probability {record['unchanged']:.3g}:"
        header = "Its value of", "Probability in its leaf", "Rows there", "Probability among peers", "Peers"
        yield grid(header, (entry.values() for entry in record["variables"]))
