"""What each `release` command does, from files to its JSON document."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mergeworth.release import effect, risk, utility
from mergeworth.release.cart import Growth
from mergeworth.release.noised_statistics import Statistics
from mergeworth.release.noised_table import frame_of, noised_rows
from mergeworth.release.output import TABLES, require_outputs, write_table
from mergeworth.release.synthesize import NO_GUARANTEE, Method, Synthesizer
from mergeworth.release.table import Table, encode, other_columns
from mergeworth.release.zeros import Zeros
from shared.data.formats import open_table
from shared.data.reader import Reader, rules_of, wanted_by
from shared.data.rows import Rows
from shared.data.source import Source
from shared.data.table import read_table
from shared.errors import InputError
from shared.files import write_atomically
from shared.models.base import Progress, silent
from shared.study import Study
from shared.study.columns import fold_name

NEIGHBOURS = "tables that differ by adding, removing or replacing one row"


def _read(path: Path) -> tuple[str, pl.DataFrame]:
    return str(path), read_table(Source(file=path))


def _rows(study: Study, path: Path, outcome: bool) -> Rows:
    empty = Rows(np.empty((0, len(study.covariates))), np.empty(0), np.empty(0) if outcome else None)
    return Rows.concatenate([empty, *Reader(study, Source(file=path), outcome=outcome)])


def _has_outcome(study: Study, path: Path) -> bool:
    source = Source(file=path)
    with open_table(source, wanted_by(rules_of(study, outcome=False), source)) as table:
        return fold_name(study.outcome.column) in map(fold_name, table.names)


def _left_out(table: Table, used: Table) -> list[str]:
    return [variable.name for variable in table.variables if variable.name not in {v.name for v in used.variables}]


def noise(study_file: Path, file: Path, out: Path, epsilon: float | None) -> dict[str, Any]:
    """The document holds nothing but the study's facts and noised numbers, so it may travel with the copy."""
    require_outputs([out], [study_file, file], (*TABLES, ".json"))
    study = Study.load(study_file)
    epsilon = epsilon or study.disclosure.epsilon or 1.0
    public = {"study": study.name, "fingerprint": study.fingerprint, "epsilon": epsilon, "neighbours": NEIGHBOURS}
    if out.suffix.lower() == ".json":
        statistics = Statistics(study)
        noised = statistics.noised(statistics.exact(Reader(study, Source(file=file), outcome=False)), epsilon)
        matrices = {"gram": noised.gram, "control": noised.moments[0], "treated": noised.moments[1]}
        matrices["noise_scale"] = noised.scales
        count = noised.moments[:, 0, 0].sum() / statistics.bounds[0]  # the first feature is a constant, not always 1
        write_atomically(out, json.dumps(public | matrices, default=np.ndarray.tolist).encode())
        return public | {
            "out": str(out),
            "kind": "statistics",
            "noised_rows": max(0, round(count)),
        }
    outcome = bool(study.outcome.bounds) and _has_outcome(study, file)
    frame = frame_of(study, noised_rows(study, _rows(study, file, outcome), epsilon))
    write_table(frame, out)
    details = {"noised_rows": len(frame), "columns": frame.columns, "has_outcome": outcome}
    return public | {"out": str(out), "kind": "table"} | details


def synthesize(
    file: Path,
    out: Path,
    copies: int = 1,
    method: Method = "sequential",
    growth: Growth | None = None,
    zeros_file: Path | None = None,
    keep: Sequence[str] = (),
    guard: bool = True,
    keep_order: bool = False,
    seed: int | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    paths = [out] if copies == 1 else [out.parent / f"{out.stem}-{k + 1}{out.suffix}" for k in range(copies)]
    require_outputs(paths, [file, zeros_file], TABLES)
    (whole,) = encode([_read(file)])
    original, rng = whole.without_identifiers(keep), np.random.default_rng(seed)
    zeros = Zeros.load(zeros_file, original)
    synthesizer = Synthesizer(original, method, growth, zeros, guard, progress)
    made = [synthesizer.copy(rng) for _ in paths]
    report = risk.audit(original, [copy.table for copy in made])
    identifiers = _left_out(whole, original)
    for path, copy, entry in zip(paths, made, report["copies"], strict=True):
        table = copy.table if keep_order else copy.table.with_codes(rng.permutation(copy.table.codes))
        serial = pl.format("synthetic-{}", pl.int_range(1, len(table) + 1))
        frame = table.frame().with_columns(serial.alias(name) for name in identifiers)
        write_table(frame[[variable.name for variable in whole.variables]], path)
        entry.update(copy=str(path), redrawn=copy.redrawn)
    return {
        "method": method,
        "files": [str(path) for path in paths],
        "rows": len(original),
        "identifiers_replaced": identifiers,
        "originals_breaking_zeros": int(zeros.broken(original.codes).sum()),
        "guard": guard,
        "warning": NO_GUARANTEE,
        "risk": report,
    }


def _compared(paths: Sequence[Path], keep: Sequence[str]) -> tuple[list[Table], list[dict[str, Any]]]:
    """The tables over the columns that can be compared, and for each copy what was left out."""
    frames = [_read(path) for path in paths]
    wholes = encode(frames)
    tables = [whole.without_identifiers(keep) for whole in wholes]
    identifiers = {name: wholes[0].index(name) for name in _left_out(wholes[0], tables[0])}
    notes = [
        other_columns(frames[0][1], frame)
        | {
            "identifiers": list(identifiers),
            "identifiers_copied": {
                name: int(copy.counts(k)[1:] @ (wholes[0].counts(k)[1:] > 0)) for name, k in identifiers.items()
            },
        }
        for (_, frame), copy in zip(frames[1:], wholes[1:], strict=True)
    ]
    return tables, notes


def assess_utility(
    original: Path,
    copy: Path,
    study_file: Path | None = None,
    treatment: str | None = None,
    outcome: str | None = None,
    threshold: float = 5.0,
    keep: Sequence[str] = (),
    progress: Progress = silent,
) -> dict[str, Any]:
    if study_file and (treatment or outcome):
        raise InputError("give --study, or --treatment and --outcome, but not both.")
    study = Study.load(study_file) if study_file else None
    (ours, theirs), (columns,) = _compared([original, copy], keep)
    if study is None:
        found = effect.compare_means(ours, theirs, treatment, outcome)
    elif not _has_outcome(study, copy):
        found = None
    else:
        estimates = (effect.adjusted(study, _rows(study, path, outcome=True)) for path in (original, copy))
        found = effect.compare(f"the effect on {study.outcome.column!r}, adjusted for the covariates", *estimates)
    return {"columns": columns, "effect": found} | utility.assess(ours, theirs, threshold, progress)


def assess_risk(
    original: Path,
    copies: Sequence[Path],
    record: int | None = None,
    growth: Growth | None = None,
    zeros_file: Path | None = None,
    keep: Sequence[str] = (),
) -> dict[str, Any]:
    """Without `record`, the pinned record is the first unique one that survives in every copy, if any does."""
    (ours, *theirs), notes = _compared([original, *copies], keep)
    if record and record > len(ours):
        raise InputError(f"{original}: --record is {record}, and the table has {len(ours)} rows.")
    zeros, report = Zeros.load(zeros_file, ours), risk.audit(ours, theirs)
    for entry, copy, columns in zip(report["copies"], theirs, notes, strict=True):
        entry.update(columns=columns, zeros_broken=int(zeros.broken(copy.codes).sum()) if zeros_file else None)
    record = record or next(iter(report["in_every_copy"]["first_unique_rows"]), None)
    return report | {"record": risk.pinning(ours, record - 1, growth or Growth(), zeros) if record else None}
