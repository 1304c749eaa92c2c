"""Tables of patients whose true effects are known: two built-in surfaces, and semi-synthetic files."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shared.data.rows import Floats
from shared.errors import InputError
from shared.study import Study

MIN_PATIENTS = 100
_TRIAL_PATIENTS = 5000
_LEADING = ("t", "y", "y_counterfactual", "mu0", "mu1")


@dataclass(frozen=True, repr=False)
class Population:
    """A covariate with two values is coded 0 and 1."""

    name: str
    covariates: Floats
    treated: Floats
    untreated_mean: Floats
    effect: Floats
    noise_sd: float

    def study(self, kind: str = "polynomial", max_rows: int = 1_000_000, **tables: Any) -> Study:
        """The study of `t`, `y` and `x1`, `x2`, ..., with each model's defaults unless `tables` says otherwise."""
        domains = [
            {"levels": [0, 1]} if np.isin(x, (0, 1)).all() else {"range": [float(x.min()), float(x.max())]}
            for x in self.covariates.T
        ]
        table = {
            "name": "evaluation",
            "treatment": {"column": "t", "treated": [1], "control": [0]},
            "outcome": {"column": "y"},
            "covariates": [{"column": f"x{k}"} | domain for k, domain in enumerate(domains, 1)],
            "model": {"kind": kind},
            "limits": {"max_rows": max_rows} if max_rows else {},
        }
        return Study.from_table(table | tables, self.name)


def _trial(name: str, width: int, surface: Callable[[Floats], tuple[Floats, Floats]], noise_sd: float) -> Population:
    rng = np.random.default_rng(0)
    covariates, treated = rng.uniform(-1, 1, (_TRIAL_PATIENTS, width)), rng.integers(2, size=_TRIAL_PATIENTS)
    return Population(name, covariates, treated.astype(float), *surface(covariates.T), noise_sd)


def linear() -> Population:
    return _trial("linear", 10, lambda x: (np.linspace(-1, 1, 10) @ x, 1 + np.cos(np.arange(10)) @ x), 1.0)


def nonlinear() -> Population:
    def surface(x: Floats) -> tuple[Floats, Floats]:
        untreated = 2 * np.sin(np.pi * x[0] * x[1]) + 2 * x[2] ** 2 + x[3]
        return untreated, 2 * np.sin(3 * x[0]) + 3 * np.exp(-3 * (x[1] ** 2 + x[2] ** 2))

    return _trial("nonlinear", 5, surface, 0.5)


SURFACES = {"linear": linear, "nonlinear": nonlinear}


def load(source: str) -> list[Population]:
    """A built-in surface by its name, one file, or each CSV file of a folder."""
    if source in SURFACES:
        return [SURFACES[source]()]
    path = Path(source)
    files = sorted(path.glob("*.[cC][sS][vV]"))
    if not files and not path.is_file():
        raise InputError(f"{source}: not {' or '.join(SURFACES)}, a file, or a folder of CSV files.")
    return [read(file) for file in files or [path]]


def read(path: Path) -> Population:
    """A file in the layout of the semi-synthetic IHDP benchmark (Hill 2011)."""
    try:
        lines = [line.strip(",; \t") for line in path.read_text("utf-8-sig").splitlines()]
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    layout = f"Each line must be the numbers {', '.join(_LEADING)} and then the covariates, with no header or title."
    rows: list[Floats] = []
    for number, line in enumerate(lines, 1):
        if not line:
            continue
        try:
            rows.append(np.array(line.replace('"', "").split(next((c for c in ";\t" if c in line), ",")), float))
        except ValueError:
            raise InputError(f"{path}: line {number} has a cell that is not a plain number. {layout}") from None
        if len(rows[-1]) != len(rows[0]) or len(rows[0]) <= len(_LEADING) or not (np.abs(rows[-1]) < 1e50).all():
            raise InputError(f"{path}: line {number} has a number missing, or one too many. {layout}")
    if len(rows) < MIN_PATIENTS:
        raise InputError(f"{path}: fewer than {MIN_PATIENTS} rows.")
    table = np.array(rows)
    treated, outcome, _, mu0, mu1 = table.T[: len(_LEADING)]
    if set(treated) != {0, 1}:
        raise InputError(f"{path}: the first column, the treatment, must hold both 0 and 1, and nothing else.")
    columns = [x == x.max() if len(np.unique(x)) <= 2 else x for x in table.T[len(_LEADING) :]]
    noise_sd = float(np.std(outcome - np.where(treated, mu1, mu0)))
    return Population(path.stem, np.column_stack(columns).astype(float), treated, mu0, mu1 - mu0, noise_sd)
