"""A pooled table, split into a file for each site."""

import re
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from shared.data.arrays import distinct, from_numpy
from shared.data.fields import Rule
from shared.data.formats import PART_SUFFIX, open_table
from shared.data.formats.base import Batch
from shared.data.formats.part import PartWriter
from shared.data.numerals import MISSING_MARKS, as_written
from shared.data.reader import rules_of, wanted_by
from shared.data.source import Source
from shared.study import Study
from shared.study.columns import fold_level

MAX_SITES = 200


def split_pooled(study: Study, source: Source, site_column: str, folder: Path) -> dict[str, Path]:
    """Each site's file, by the site's name as it is first written. `Source(file=path)` reads one.

    The files hold the raw cells of the study's columns, with the site's mapping and the pooled table's row numbers.
    So a bad value stops only its own site, with a message that points into the pooled table.
    """
    rules, mapping = [Rule(site_column), *rules_of(study, outcome=True)], source.mapping(site_column)
    recode = {fold_level(code): name for code, name in mapping.recode.items()}
    paths: dict[str, Path] = {}
    writers: dict[str, PartWriter] = {}
    with open_table(source, wanted_by(rules, source)) as table, ExitStack() as files:
        if not table.places(source.mapping(study.outcome.column).name or study.outcome.column):
            rules.pop()
        found = [table.find(rule.column) for rule in rules]
        table.problems.raise_any()
        places = [place for place in dict.fromkeys(found) if place is not None]
        names = [table.names[place] for place in places]
        labels = table.labels.get(names[0], {})
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)

        def site_of(text: str) -> str | None:
            name = recode.get(fold_level(text))
            if name is None and fold_level(text) in MISSING_MARKS:
                return None
            name = name or re.sub(r"^(-?\d+)[.,]0+$", r"\1", as_written(labels.get(fold_level(text), text)))
            key = fold_level(name)
            if key not in writers:
                if len(writers) == MAX_SITES:
                    table.problems.add(f"column {site_column!r} names more than {MAX_SITES} sites", "Is it the site?")
                    table.problems.raise_any()
                paths[name] = folder / f"{len(paths) + 1}{PART_SUFFIX}"
                writers[key] = PartWriter(paths[name], table, names, name, files)
            return key

        for batch in table.batches(places):
            texts, codes = distinct(batch.columns[0])
            sites = {int(code): site_of(texts[code]) for code in np.unique(codes)}
            for site in dict.fromkeys(sites.values()):
                own = np.flatnonzero(np.isin(codes, [code for code in sites if sites[code] == site]))
                if site is None:
                    cure = "Give every row a site, or remove these rows."
                    table.problems.add(f"column {site_column!r}: no site is named", cure, batch.rows[own])
                else:
                    writers[site].write(
                        Batch(batch.rows[own], [cells.take(from_numpy(own)) for cells in batch.columns])
                    )
        if not paths and not table.problems:
            table.problems.add("the table is empty: it has a header but no rows")
        table.problems.raise_any()
    return paths
