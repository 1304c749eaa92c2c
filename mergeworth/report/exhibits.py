"""The tables and charts of a result. Each has only what the round opened."""

import math
from typing import NamedTuple

from mergeworth.report.answer import Answer, Candidate, sites_of
from mergeworth.report.chart import Chart, Mark
from mergeworth.report.wording import MEASURES, amount, called, figure, listed, nats, percent


class Cell(NamedTuple):
    text: str
    below: str = ""


class Row(NamedTuple):
    name: Cell
    cells: list[Cell]
    rank: int | None = None
    leads: bool = False


class Exhibit(NamedTuple):
    columns: list[str]
    rows: list[Row]
    chart: Chart | None


def keys_of(answer: Answer) -> list[str]:
    """The ranking's columns. The shares have their own exhibit, unless they rank."""
    outputs = answer.outputs[:1] + [output for output in answer.outputs[1:] if output != "shapley"]
    derived = ("equivalent_patients", "worth_it", "cost", "gain_for_cost")
    return outputs + [key for key in derived if any(key in candidate for candidate in answer.candidates)]


def _unit_of_cost(answer: Answer) -> float:
    """A round sum near the lowest cost, so that the ratios need no exponent."""
    return 10.0 ** math.floor(math.log10(min(candidate.get("cost", 1) for candidate in answer.candidates)))


def cell_of(answer: Answer, candidate: Candidate, key: str) -> Cell:
    if key not in candidate:
        return Cell("–")
    match key, candidate[key]:
        case "worth_it", worth_it:
            return Cell("Yes" if worth_it else "No")
        case "equivalent_patients", patients:
            return Cell("No number would do" if patients is None else f"{patients:,}")
        case "expected_error", error:
            return Cell(figure(error), f"down {percent(answer.gain(candidate, key))}")
        case "cost", cost:
            return Cell(amount(cost))
        case "gain_for_cost", ratio:
            return Cell(figure(ratio * _unit_of_cost(answer)), f"per {amount(_unit_of_cost(answer))}")
    score, margin = candidate[key], answer.margin(candidate, key)
    return Cell(nats(score), f"± {nats(margin)}" if margin else "")


def ranking(answer: Answer) -> Exhibit:
    keys, rows = keys_of(answer), []
    for candidate in answer.candidates:
        close = listed(candidate.get("too_close_to_call", ()))
        name = Cell(candidate["name"], close and f"too close to call against {close}")
        leads = candidate["rank"] == 1 if answer.leaders else candidate["worth_it"]
        rows.append(Row(name, [cell_of(answer, candidate, key) for key in keys], candidate.get("rank"), leads))
    return Exhibit([MEASURES[key].title for key in keys], rows, _ranking_chart(answer) if answer.outputs else None)


def _ranking_chart(answer: Answer) -> Chart:
    first, unit, marks = answer.outputs[0], _unit_of_cost(answer), []
    error = first == "expected_error"
    for candidate in answer.candidates:
        value = candidate["gain_for_cost"] * unit if answer.by_cost else answer.gain(candidate, first)
        label = figure(value) if answer.by_cost else f"{value:.1%}" if error else nats(value)
        margin = answer.margin(candidate, first) * unit / candidate.get("cost", 1)
        marks.append(Mark(called(candidate["name"]), value, label, margin, candidate["rank"] == 1))
    title = "Fall in the expected error" if error else f"{MEASURES[first].title}, in nats"
    return Chart(f"{title}, for each {amount(unit)} of cost" if answer.by_cost else title, marks)


def shares(answer: Answer) -> Exhibit:
    sharers = sorted((c for c in answer.candidates if "shapley" in c), key=lambda candidate: -candidate["shapley"])
    whole, rows, marks = sum(candidate["shapley"] for candidate in sharers), [], []
    for candidate in sharers:
        share, leads = candidate["shapley"], candidate["shapley"] == sharers[0]["shapley"]
        part = Cell(f"{share / whole:.1%}" if whole > 0 else "–")
        rows.append(Row(Cell(candidate["name"]), [cell_of(answer, candidate, "shapley"), part], leads=leads))
        marks.append(Mark(called(candidate["name"]), share, nats(share), answer.margin(candidate, "shapley"), leads))
    drawn = answer.outputs[0] == "shapley" and not answer.by_cost  # as the ranking
    chart = None if drawn else Chart(f"{MEASURES['shapley'].title}, in nats", marks)
    return Exhibit(["Share, in nats", "Part of the whole"], rows, chart)


def rewards(answer: Answer) -> Exhibit:
    rows, marks = [], []
    for place, site in enumerate(sites_of(answer.document)):  # the host is first
        estimate, interval = figure(site["estimate"]), f"{figure(site['low'])} to {figure(site['high'])}"
        cells = [Cell(estimate), Cell(figure(site["standard_error"])), Cell(interval)]
        rows.append(Row(Cell(site["name"]), cells, leads=not place))
        marks.append(
            Mark(
                f"{called(site['name'])}: {estimate}", site["estimate"], "", site["high"] - site["estimate"], not place
            )
        )
    chart = Chart("The treatment's average effect. The upright stroke marks no effect", marks, bars=False)
    return Exhibit(["Estimate", "Standard error", "95% interval"], rows, chart)
