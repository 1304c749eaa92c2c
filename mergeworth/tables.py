"""Results, rounds and measurements as tables for a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    from mergeworth.result import Result

_FIRST, _BELOW_THE_TABLE = ("rank", "name", "estimate", "low", "high"), ("interval", "intervals")
_LONGEST_CELL = 25
_LOOK: dict[str, Any] = {"box": box.SIMPLE_HEAD, "pad_edge": False, "padding": (0, 1, 0, 0)}


def cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and abs(value) < 1e12 and (abs(value) >= 1e4 or value.is_integer()):
        return f"{value:,.0f}"
    if isinstance(value, float):
        return f"{value:.3f}" if 0.1 <= abs(value) < 1e4 else f"{value:.3g}"
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    return "-" if value is None else str(value)


class _Rows:
    """A table if the screen is wide enough to keep every number whole, and otherwise a block for each row."""

    def __init__(self, rows: list[Mapping[str, Any]]) -> None:
        keys = dict.fromkeys(key for row in rows for key in row)
        order = [*(key for key in _FIRST if key in keys), *(key for key in keys if key not in _FIRST)]
        self._headings = [key if key.startswith("eig") else key.replace("_", " ") for key in order]
        self._numeric = [any(type(row.get(key)) in (int, float) for row in rows) for key in order]
        self._cells = [[cell(row.get(key)) for key in order] for row in rows]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        longest = [max(map(cell_len, column)) for column in zip(*self._cells, strict=True)]
        whole = [max(most, len(heading)) for most, heading in zip(longest, self._headings, strict=True)]
        tight = [
            max(min(most, _LONGEST_CELL), *map(len, heading.split()))
            for most, heading in zip(longest, self._headings, strict=True)
        ]
        for widths in (whole, tight):
            if sum(widths) + 2 * (len(widths) - 1) <= options.max_width:
                return [self._table(widths)]
        return [self._blocks()]

    def _table(self, widths: list[int]) -> Table:
        table = Table(show_edge=False, **_LOOK)
        for heading, numeric, width in zip(self._headings, self._numeric, widths, strict=True):
            table.add_column(Text(heading), justify="right" if numeric else "left", overflow="fold", width=width)
        for cells in self._cells:
            table.add_row(*map(Text, cells))
        return table

    def _blocks(self) -> Table:
        grid = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
        for number, cells in enumerate(self._cells):
            if number:
                grid.add_row()
            for heading, text in zip(self._headings, cells, strict=True):
                grid.add_row(Text(heading), Text(text))
        return grid


def table_of(rows: Iterable[Mapping[str, Any]]) -> RenderableType:
    return _Rows(list(rows))


def brief(value: Any) -> str:
    """Three digits of a number. A column's name comes from a file, and must not be able to redraw the terminal."""
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 999 else f"{value:,.0f}"
    return "-" if value is None else text if (text := str(value)).isprintable() else repr(text)


def grid(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
    """For measurements: a label, and then figures."""
    table = Table(**_LOOK)
    for place, title in enumerate(header):
        table.add_column(brief(title), justify="right" if place else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(brief, row))
    return table


def result_lines(result: "Result") -> list[RenderableType]:
    from mergeworth.report.answer import Answer, sites_of

    document = result.to_dict()
    answer, rows = Answer(result.study, document), sites_of(document)
    took = f"{result.seconds:.2f} s" if result.state == "done" else result.state
    lines: list[RenderableType] = [f"Study {document['study']}, host {document['host']}, round {result.round} ({took})"]
    if rows:
        lines += ["", table_of({key: row[key] for key in row if key not in _BELOW_THE_TABLE} for row in rows)]
    facts = []
    if rows and "interval" in rows[0]:
        margin = answer.margin(rows[0], next(iter(rows[0]["intervals"])))
        facts.append(f"Each score is noised, and is within {cell(margin)} of the truth 19 times in 20.")
    if "welfare" in document:
        facts.append("Welfare: " + ", ".join(f"{key} {cell(value)}" for key, value in document["welfare"].items()))
    if "host_expected_error" in document:
        facts.append(f"Expected error without a merge: {cell(document['host_expected_error'])}")
    if best := result.best_set:
        facts.append(f"Best set: {cell(best['members'])} (eig_cate {cell(best['eig_cate'])})")
    facts += [f"Not scored: {name} ({reason})" for name, reason in result.not_scored.items()]
    return [*lines, *([""] if facts else []), *facts, "", answer.sentence, *answer.notes]


def round_lines(round: Mapping[str, Any]) -> list[RenderableType]:
    lines: list[RenderableType] = [
        f"Round {round['round']}: {round['state']} (study {round['study']}, host {round['host']})"
    ]
    if round["host_status"] not in ("ok", "pending"):
        lines.append(f"Host: {round['host_status']}")
    lines.append(table_of(round["candidates"]))
    if "welfare" in round:
        lines.append(table_of([round["welfare"]]))
    return lines + [f"Not finished: the {kind.replace('_', ' ')}" for kind in round.get("incomplete", ())]


def as_text(lines: Iterable[RenderableType]) -> str:
    screen = Console(width=10_000, markup=False, emoji=False, color_system=None, force_jupyter=False)
    with screen.capture() as captured:
        screen.print(Group(*lines))
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
