"""Results and rounds as tables for a terminal."""

from collections.abc import Iterable, Mapping
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

_FIRST, _HIDDEN = ("rank", "name"), ("intervals",)


def cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}" if 0.1 <= abs(value) < 1e6 else f"{value:.3g}"
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    return "-" if value is None else str(value)


def table_of(rows: Iterable[Mapping[str, Any]]) -> Table:
    rows = list(rows)
    keys = dict.fromkeys(key for row in rows for key in row if key not in _HIDDEN)
    columns = [*(key for key in _FIRST if key in keys), *(key for key in keys if key not in _FIRST)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for key in columns:
        numeric = any(type(row.get(key)) in (int, float) for row in rows)
        heading = key if key.startswith("eig") else key.replace("_", " ")
        table.add_column(Text(heading), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell(row.get(key))) for key in columns))
    return table


def result_lines(result: Mapping[str, Any]) -> list[Table | str]:
    took = f"{result['seconds']:.2f} s" if result["state"] == "done" else result["state"]
    lines: list[Table | str] = [f"Study {result['study']}, host {result['host']}, round {result['round']} ({took})", ""]
    if result["candidates"]:
        lines += [table_of(result["candidates"]), ""]
    if "rewards" in result or "reward" in result:
        lines += [table_of(result.get("rewards") or [{"name": result["host"], **result["reward"]}]), ""]
    if "welfare" in result:
        lines.append("Welfare: " + ", ".join(f"{key} {cell(value)}" for key, value in result["welfare"].items()))
    if "host_expected_error" in result:
        lines.append(f"Expected error without a merge: {cell(result['host_expected_error'])}")
    if best := result.get("best_set"):
        lines.append(f"Best set: {cell(best['members'])} (eig_cate {cell(best['eig_cate'])})")
    lines += [f"Not scored: {entry['name']} ({entry['reason']})" for entry in result["not_scored"]]
    lines += [f"Not finished: the {kind.replace('_', ' ')}" for kind in result.get("incomplete", ())]
    if "trouble" in result:
        lines.append(f"The host could not take part: {result['trouble']}")
    return lines[:-1] if lines[-1] == "" else lines


def round_lines(round: Mapping[str, Any]) -> list[Table | str]:
    lines: list[Table | str] = [
        f"Round {round['round']}: {round['state']} (study {round['study']}, host {round['host']})"
    ]
    if round["host_status"] not in ("ok", "pending"):
        lines.append(f"Host: {round['host_status']}")
    lines.append(table_of(round["candidates"]))
    if "welfare" in round:
        lines.append(table_of([round["welfare"]]))
    return lines + [f"Not finished: the {kind.replace('_', ' ')}" for kind in round.get("incomplete", ())]
