"""How much of the original's patients a copy gives away."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mergeworth.release.cart import Conditional, Growth, side_by_side
from mergeworth.release.table import Codes, Table
from mergeworth.release.zeros import Flags, Zeros

NEAREST_SAMPLE = 500
"""The nearest original is sought for this many records, so that the time stays linear in the rows."""


def _keys(records: Codes) -> NDArray[np.uint64]:
    """Equal records have equal keys. Two others do with probability 2⁻⁶⁴, which could only overstate a risk."""
    return pl.from_numpy(records, orient="row").hash_rows().to_numpy()


def _among(keys: NDArray[np.uint64], others: NDArray[np.uint64]) -> Flags:
    return pl.Series(keys).is_in(pl.Series(others).implode()).to_numpy()


class UniqueRecords:
    """The records that occur once in a table.

    A column that looks like an identifier makes every record unique and none reproducible, so where the user keeps
    one, records are also judged without it.
    """

    def __init__(self, table: Table) -> None:
        plain = [k for k, variable in enumerate(table.variables) if not variable.is_identifier]
        self.views: list[tuple[slice | list[int], NDArray[np.uint64]]] = []
        for columns in (slice(None), plain) if 0 < len(plain) < len(table.variables) else (slice(None),):
            keys = _keys(table.codes[:, columns])
            self.views.append((columns, keys[pl.Series(keys).is_unique().to_numpy()]))

    def reproduced_by(self, records: Codes) -> Flags:
        return np.any([_among(_keys(records[:, columns]), keys) for columns, keys in self.views], axis=0)


def audit(original: Table, copies: Sequence[Table]) -> dict[str, Any]:
    """Measures that pair rows by position are None for a copy of another length."""
    keys = _keys(original.codes)
    unique, everywhere = pl.Series(keys).is_unique().to_numpy(), np.ones(len(original), bool)
    reports, in_place = [], everywhere.copy()
    for copy in copies:
        copy_keys = _keys(copy.codes)
        found, same_length = _among(keys, copy_keys), len(copy) == len(original)
        everywhere &= found
        in_place &= same_length and keys == copy_keys
        reproduced = _among(copy_keys, keys)
        reports.append(
            {
                "copy": copy.origin,
                "rows": len(copy),
                "exact_matches": int(reproduced.sum()),
                "exact_match_share": float(reproduced.mean()),
                "originals_reproduced": int(found.sum()),
                "uniques_reproduced": int((found & unique).sum()),
                "shared_with_nearest": _shared_with_nearest(original, copy),
                "by_position": _by_position(original, copy) if same_length else None,
            }
        )
    survivors = np.flatnonzero(everywhere & unique) + 1
    return {
        "rows": len(original),
        "variables": [variable.name for variable in original.variables],
        "unique_originals": int(unique.sum()),
        "shared_with_nearest": _shared_with_nearest(original, original),
        "copies": reports,
        "in_every_copy": {
            "records": int(everywhere.sum()),
            "unique": len(survivors),
            "first_unique_rows": survivors[:20].tolist(),
            "in_place": int(in_place.sum()) if all(report["by_position"] for report in reports) else None,
        },
    }


def _by_position(original: Table, copy: Table) -> dict[str, Any]:
    """`unchanged[k]` counts the records with `k` variables as they were. `by_chance` is what unrelated rows keep."""
    same, variables = original.codes == copy.codes, []
    for k, variable in enumerate(original.variables):
        chance = original.counts(k) @ copy.counts(k) / len(copy) ** 2
        variables.append({"variable": variable.name, "preserved": float(same[:, k].mean()), "by_chance": chance})
    return {"unchanged": np.bincount(same.sum(1), minlength=len(variables) + 1).tolist(), "variables": variables}


def _shared_with_nearest(original: Table, copy: Table) -> list[int]:
    """Entry `k` counts the sampled records whose nearest original agrees in `k` variables, whatever the rows' order.

    Given the original twice, it gives the yardstick: how near each real patient is to another.
    """
    columns, nearest = np.asfortranarray(original.codes).T, []
    for row in np.random.default_rng(0).permutation(len(copy))[:NEAREST_SAMPLE]:
        shared = np.zeros(len(original), np.int16)
        for column, value in zip(columns, copy.codes[row], strict=True):
            shared += column == value
        if copy is original:
            shared[row] = 0
        nearest.append(shared.max())
    return np.bincount(nearest, minlength=len(columns) + 1).tolist()


def pinning(original: Table, row: int, growth: Growth, zeros: Zeros) -> dict[str, Any]:
    """Why a fully conditional synthesizer leaves a record as it is: each value's probability given all the others.

    `cart` is the value's share of its leaf, among the donors that the structural zeros allow. `table` is its share of
    the `peers`, the originals that agree with the record in every other variable. The product of the `cart` shares is
    the probability that the record comes through a sweep unchanged.
    """
    record, columns = original.codes[row], range(len(original.variables))
    differs = original.codes != record
    differences = differs.sum(1)

    def pin(target: int) -> dict[str, Any]:
        values = Conditional(original, target, [k for k in columns if k != target], growth).peers(record)
        drawn = np.tile(record, (len(values), 1))
        drawn[:, target] = values
        kept = values == record[target]
        peers = int((differences == differs[:, target]).sum())
        return {
            "variable": original.variables[target].name,
            "cart": float(kept.sum() / (kept | ~zeros.broken(drawn)).sum()),
            "leaf_rows": len(values),
            "table": int((differences == 0).sum()) / peers,
            "peers": peers,
        }

    variables = list(side_by_side(pin, columns))
    return {"row": row + 1, "variables": variables, "unchanged": float(np.prod([v["cart"] for v in variables]))}
