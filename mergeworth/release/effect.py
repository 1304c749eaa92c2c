"""The analysis that matters: the treatment's effect in a table, and how two estimates of it agree."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from mergeworth.column_names import OUTCOMES, TREATMENTS
from mergeworth.release.table import Table
from shared.data.rows import Floats, Rows
from shared.errors import InputError
from shared.models import features
from shared.study import Study
from shared.study.columns import fold_name


@dataclass(frozen=True)
class Effect:
    """An average effect, with its 95% interval."""

    estimate: float
    low: float
    high: float


def regress(treated: Floats, outcome: Floats, covariates: list[Floats]) -> Effect | None:
    """Least squares on the treatment and the covariates, with HC1 errors. None if the rows do not fix the effect."""
    others, both = np.column_stack([np.ones(len(treated)), *covariates]), np.column_stack([treated, outcome])
    coefficients, _, rank, _ = np.linalg.lstsq(others, both)
    treated, outcome = (both - others @ coefficients).T  # Frisch, Waugh and Lovell
    freedom, spread = len(treated) - rank - 1, treated @ treated
    if freedom < 1 or spread < 1e-9:
        return None
    estimate = treated @ outcome / spread
    error = np.linalg.norm(treated * (outcome - estimate * treated)) / spread * np.sqrt(len(treated) / freedom)
    reach = stats.t.ppf(0.975, freedom) * error
    return Effect(float(estimate), float(estimate - reach), float(estimate + reach))


def adjusted(study: Study, rows: Rows) -> Effect | None:
    assert rows.outcome is not None
    return regress(rows.treated, rows.outcome, features.encode(study.covariates, rows.covariates))


def overlap(first: Effect, second: Effect) -> float | None:
    """The mean share of each interval that the other covers (Karr et al. 2006). Negative if they lie apart."""
    shared, widths = (
        min(first.high, second.high) - max(first.low, second.low),
        [e.high - e.low for e in (first, second)],
    )
    return sum(shared / width for width in widths) / 2 if all(widths) else None


def compare(analysis: str, original: Effect | None, copy: Effect | None) -> dict[str, Any]:
    return {
        "analysis": analysis,
        "original": original and vars(original),
        "copy": copy and vars(copy),
        "interval_overlap": overlap(original, copy) if original and copy else None,
    }


def compare_means(original: Table, copy: Table, treatment: str | None, outcome: str | None) -> dict[str, Any] | None:
    """The difference between two arms' means. With no column named, usual names are tried, and None may result."""
    asked, names = treatment or outcome, {fold_name(variable.name) for variable in original.variables}
    treatment = treatment or next((name for name in TREATMENTS if name in names), None)
    outcome = outcome or next((name for name in OUTCOMES if name in names), None)
    try:
        if not (treatment and outcome):
            raise InputError("give both --treatment and --outcome.")
        arm, result = original.index(treatment), original.index(outcome)
        arms, (control, active) = _indicator(original, arm)
        values, measure = original.variables[result].numbers, "the mean"
        if values is None:
            values, (_, event) = _indicator(original, result)
            measure = f"the share {event!r}"
    except InputError:
        if asked:
            raise
        return None
    effects = []
    for table in (original, copy):
        treated, outcomes = arms[table.codes[:, arm]], values[table.codes[:, result]]
        known = ~np.isnan(treated + outcomes)
        effects.append(regress(treated[known], outcomes[known], []))
    contrast = f"{active!r} less {control!r} of {original.variables[arm].name!r}"
    return compare(f"{contrast}, in {measure} of {original.variables[result].name!r}", *effects)


def _indicator(table: Table, column: int) -> tuple[Floats, list[Any]]:
    """For each code of a column with two levels: 1 for the later in sorted order, 0 for the other, or else NaN."""
    variable, levels = table.variables[column], np.flatnonzero(table.counts(column)[1:]) + 1
    if len(levels) != 2:
        raise InputError(f"{table.origin}: column {variable.name!r} has {len(levels)} levels, not two. Use --study.")
    values = np.full(variable.size, np.nan)
    values[levels] = 0, 1
    return values, variable.labels.gather(levels).to_list()
