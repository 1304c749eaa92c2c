"""Made-up hospitals that show why size is a poor guide."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mergeworth.result import Result
from shared.study import Study


class Hospital(NamedTuple):
    name: str
    patients: int
    treated: float
    age: float


HOST = Hospital("Harbour", 120, 0.5, 62)
CANDIDATES = (
    Hospital("Metropolitan", 6000, 0.003, 62),
    Hospital("Riverside", 700, 0.5, 66),
    Hospital("Hillcrest", 450, 0.25, 48),
    Hospital("Lakeview", 150, 0.5, 62),
)

STUDY = {
    "name": "blood pressure",
    "treatment": {"column": "drug", "treated": ["new"], "control": ["usual"]},
    "outcome": {"column": "fall in mmHg"},
    "covariates": [
        {"column": "age", "range": [18, 100]},
        {"column": "bmi", "range": [15, 50]},
        {"column": "diabetes", "levels": ["no", "yes"]},
    ],
    "model": {"noise_sd": 12, "prior_sd": 10},
    "disclosure": {"outputs": ["eig_cate", "eig", "expected_error"]},
}


def write_hospitals(folder: Path) -> tuple[Study, Path, list[Path]]:
    """The study, the host's file and the candidates'. Only the host records outcomes."""
    random, study = np.random.default_rng(1), Study.from_table(STUDY, "the demo")
    for hospital in (HOST, *CANDIDATES):
        count = hospital.patients
        age, bmi = random.normal(hospital.age, 13, count).clip(18, 100), random.normal(28, 5, count).clip(15, 50)
        diabetes, treated = random.random(count) < 0.25, random.permutation(count) < round(hospital.treated * count)
        columns = {
            "age": age.round(),
            "bmi": bmi.round(1),
            "diabetes": np.where(diabetes, "yes", "no"),
            "drug": np.where(treated, "new", "usual"),
        }
        if hospital is HOST:
            effect = 8 + 0.2 * (age - 60) - 5 * diabetes
            columns["fall in mmHg"] = (4 + treated * effect + random.normal(0, 12, count)).round(1)
        table = np.column_stack(list(columns.values()))
        np.savetxt(
            folder / f"{hospital.name}.csv", table, fmt="%s", delimiter=",", header=",".join(columns), comments=""
        )
    (folder / "study.toml").write_text(study.to_toml(), encoding="utf-8")
    return study, folder / f"{HOST.name}.csv", [folder / f"{hospital.name}.csv" for hospital in CANDIDATES]


def opening() -> str:
    return (
        f"{HOST.name} has {HOST.patients} patients: too few to learn whom a new drug for blood pressure helps.\n"
        "Four made-up hospitals could merge with it. Each runs its own node, and none shows its data.\n"
    )


def moral(result: Result) -> str:
    """Only the demo can tell this, since it made the data. The host learned the table alone."""
    scored = {candidate.name: candidate for candidate in result.candidates}
    best = next(hospital for hospital in CANDIDATES if hospital.name == result.candidates[0].name)
    largest = max(CANDIDATES, key=lambda hospital: hospital.patients)
    return (
        f"\n{best.name} teaches most, with {best.patients} patients, {best.treated:.0%} of them treated.\n"
        f"{largest.name} is the largest, with {largest.patients:,}, but it treats almost nobody "
        f"({largest.treated:.1%}), so it ranks {scored[largest.name].rank} of {len(scored)}."
    )
