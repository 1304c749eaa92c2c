"""The words and number formats that the answer, the tables and the charts share."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from shared.study import Study


class Measure(NamedTuple):
    title: str
    meaning: str
    winning: str = ""
    """What the candidate that is best by this measure would do."""


MEASURES = {
    "eig_cate": Measure(
        "Gain on the effect",
        "What a merge would teach about the treatment's effect, and whom it helps, in nats (eig_cate).",
        "teach most about the treatment's effect",
    ),
    "eig": Measure(
        "Gain on the whole model",
        "What a merge would teach in all, in nats (eig). It also counts how patients fare without the treatment, "
        "so a large site that treats few can score well here.",
        "teach most about the whole model",
    ),
    "expected_error": Measure(
        "Error after the merge",
        "How far the estimated effect for one of the host's patients is expected to be from the truth, in the "
        "outcome's units (expected_error). Smaller is better.",
        "leave the smallest error",
    ),
    "shapley": Measure(
        "Share of the joint gain",
        "A candidate's fair part, in nats, of what all of them would teach together about the effect (shapley).",
        "bring the largest share of the joint gain",
    ),
    "equivalent_patients": Measure(
        "Equivalent patients",
        "How many more patients like its own the host would need, to gain as much without a merge.",
    ),
    "worth_it": Measure("Worth it", "Whether a merge would meet the bar that the study set beforehand."),
    "cost": Measure("Cost", "What the host expects a merge to cost. No other site saw this."),
    "gain_for_cost": Measure(
        "Gain for cost", "The gain by the first measure, divided by the cost. It decides the rank."
    ),
}

REASONS = {
    "too_few_rows": "It has too few usable patient records for this study.",
    "not_approved": "Its data steward has not approved this study for this host.",
    "budget_spent": "It has used up the rounds, or the privacy budget, that its steward allowed.",
    "timeout": "It stopped answering during the round.",
    "unavailable": "It was offline, could not use its data, or had not finished when the round ended.",
    "pending": "It has not answered yet.",
}

_MOST_NAMES = 5


def called(name: str) -> str:
    """In a sentence, a bare number would not read as a site."""
    return f"Site {name}" if name.isdecimal() else name


def listed(names: Iterable[str], most: int | None = _MOST_NAMES) -> str:
    words = [called(name) for name in names]
    if most and len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def figure(value: float) -> str:
    """Three significant digits, and every digit before the point."""
    if not 1e-5 <= abs(value) < 1e12:
        return f"{value + 0:.3g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def nats(value: float) -> str:
    """To the default resolution, so that scores which differ look different."""
    return f"{value:,.3f}" if abs(value) >= 0.01 else f"{value + 0:.2g}"


def percent(share: float) -> str:
    """Never rounded to nothing, or to everything."""
    if 0 < share < 0.001:
        return "less than 0.1%"
    return "more than 99%" if share > 0.99 else f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def amount(value: float) -> str:
    return f"{value:,.12g}"


def bar_of(study: Study) -> str:
    """What a merge must do to be worth it."""
    assert study.verdict
    if study.verdict.min_error_fall:
        return f"cut the expected error by at least {100 * study.verdict.min_error_fall:g}%"
    about = "the treatment's effect" if study.verdict_output == "eig_cate" else "the whole model"
    return f"teach at least {study.verdict.min_gain:g} nat{'s' * (study.verdict.min_gain != 1)} about {about}"
