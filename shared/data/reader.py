"""A site's table as the study reads it: a stream of validated rows, or every problem at once."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from shared.data.fields import Field, Levels, Mask, Numbers, Rule, Values
from shared.data.formats import open_table
from shared.data.formats.base import Batch, Table, Wanted
from shared.data.rows import Rows
from shared.data.source import Source
from shared.study import Study
from shared.study.columns import Domain, fold_level, fold_name

_EXCLUDED = 2


def rules_of(study: Study, outcome: bool) -> list[Rule]:
    """The eligibility rules, the treatment, the covariates and then, if it is read, the outcome."""

    def of(domain: Domain, missing_values: tuple[str, ...]) -> Rule:
        return Rule(domain.column, domain.range, {level: k for k, level in enumerate(domain.levels)}, missing_values)

    t, y = study.treatment, study.outcome
    arms = dict.fromkeys(t.treated, 1) | dict.fromkeys(t.control, 0) | dict.fromkeys(t.exclude, _EXCLUDED)
    events = dict.fromkeys(y.event, 1) | dict.fromkeys(y.no_event, 0)
    rules = [Rule(t.column, levels=arms), *(of(covariate, covariate.missing_values) for covariate in study.covariates)]
    rules.append(Rule(y.column, y.range, events, y.missing_values))
    codes = {fold_name(rule.column): rule.missing_values for rule in rules}
    eligible = [of(domain, codes.get(fold_name(domain.column), ())) for domain in study.include]
    return eligible + (rules if outcome else rules[:-1])


def wanted_by(rules: list[Rule], source: Source) -> Wanted:
    mappings = [source.mapping(rule.column) for rule in rules]
    names = (mapping.name or rule.column for rule, mapping in zip(rules, mappings, strict=True))
    words = [word for rule in rules for word in rule.levels] + [word for entry in mappings for word in entry.recode]
    return Wanted(frozenset(map(fold_name, names)), frozenset(map(fold_level, words)))


class Reader:
    """Iterate to read. A problem ends the batches, and is raised with all the others once the table is through."""

    def __init__(self, study: Study, source: Source, *, outcome: bool, hints: bool = False) -> None:
        """`hints` names the level that an unknown cell resembles: right for a person's screen, wrong for a log."""
        self.study, self.source, self.outcome, self.hints = study, source, outcome, hints
        self.rows_used = 0
        self.dropped: dict[str, int] = {}
        """Each row that is not used, under the first cause that applies."""
        self.notes: list[str] = []
        """Lines of the file that were not taken for patients."""

    @property
    def rows_dropped(self) -> int:
        return sum(self.dropped.values())

    def __iter__(self) -> Iterator[Rows]:
        self.rows_used, self.dropped, seen = 0, {}, 0
        rules = rules_of(self.study, self.outcome)
        with open_table(self.source, wanted_by(rules, self.source)) as table:
            fields = [self._field(rule, table) for rule in rules]
            places = sorted({field.place for field in fields if field})
            for batch in table.batches(places) if places else ():
                if not len(batch.rows):
                    continue
                seen += len(batch.rows)
                rows = self._validate(table, batch, rules, fields, dict(zip(places, batch.columns, strict=True)))
                self.rows_used += len(rows)
                if self.rows_used > self.study.max_rows:
                    cause = f"more usable rows than the study's limit of {self.study.max_rows:,}"
                    table.problems.add(cause, "Raise `max_rows` under [limits] in the study.")
                    break
                if len(rows) and not table.problems:
                    yield rows
            self._conclude(table, fields, seen)
        pa.default_memory_pool().release_unused()

    @staticmethod
    def _field(rule: Rule, table: Table) -> Field | None:
        place = table.find(rule.column)
        return None if place is None else (Levels if rule.levels else Numbers)(rule, table, place)

    def _validate(
        self, table: Table, batch: Batch, rules: list[Rule], fields: list[Field | None], cells: dict[int, pa.Array]
    ) -> Rows:
        count, covariates, eligibility = len(batch.rows), self.study.covariates, len(self.study.include)
        read = [field.read(cells[field.place]) if field else Values(np.zeros(count), [], []) for field in fields]
        columns = [column.values for column in read[eligibility:]]
        keep = np.ones(count, bool)

        def drop(cause: str, rows: Mask) -> None:
            if dropped := int(np.count_nonzero(rows & keep)):
                self.dropped[cause] = self.dropped.get(cause, 0) + dropped
                keep[rows] = False

        # Rows that the study leaves out may hold anything.
        for rule, column in zip(rules[:eligibility], read, strict=False):
            for fault in column.outside:
                drop(f"not eligible by {rule.column}", fault.rows)
        drop(f"excluded by {self.study.treatment.column}", columns[0] == _EXCLUDED)
        for rule, column in zip(rules[:eligibility], read, strict=False):
            for fault in column.unread:
                table.problems.add(fault.cause, fault.cure, batch.rows[fault.rows & keep])
            drop(f"missing {rule.column}", np.isnan(column.values))

        for column in read[eligibility:]:
            for fault in column.unread + column.outside:
                table.problems.add(fault.cause, fault.cure, batch.rows[fault.rows & keep])
        values = np.array(columns)  # a row for each column, so that a column's values lie together
        gaps = np.isnan(values)
        for k in np.flatnonzero(gaps.any(axis=1)):
            fill = covariates[k - 1].fill_value() if 0 < k <= len(covariates) else None
            if fill is None:
                drop(f"missing {rules[eligibility + k].column}", gaps[k])
            else:
                values[k, gaps[k]] = fill
        values = values if keep.all() else values.compress(keep, axis=1)
        rows = Rows(values[1 : 1 + len(covariates)].T, values[0])
        return replace(rows, outcome=values[-1]) if self.outcome else rows

    def _conclude(self, table: Table, fields: list[Field | None], seen: int) -> None:
        problems, self.notes = table.problems, table.notes.lines()
        if not problems and not seen:
            problems.add("the table is empty: it has a header but no rows")
        if not problems and self.outcome and not self.rows_used:
            causes = "; ".join(f"{cause}: {count:,}" for cause, count in self.dropped.items())
            problems.add(f"no row is usable ({causes})", "A host needs rows with a treatment and an outcome.")
        if problems and self.hints:
            for field in fields[len(self.study.include) :]:
                if isinstance(field, Levels) and (hint := field.hint()):
                    problems.add(f"{field.title}: an unknown value is spelled almost as a level is", hint.strip())
        problems.raise_any()
