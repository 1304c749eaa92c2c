"""A study in plain words, for whoever must approve it or read its report."""

import textwrap
from collections.abc import Iterable
from typing import Any

from shared.models import model_of
from shared.protocols import noise
from shared.protocols.admission import rows_needed
from shared.study import Study
from shared.study.columns import Covariate, Domain, Fill

_OUTPUTS = {
    "eig_cate": "how much the candidate's patients would teach it about the treatment's effect (eig_cate)",
    "eig": "how much they would teach it about the whole model (eig)",
    "expected_error": "the error that its estimate would have after a merge (expected_error)",
    "shapley": "the candidate's fair share of what all the candidates would teach together (shapley)",
}


def _either(levels: Iterable[str]) -> str:
    return " or ".join(map(repr, levels))


def _domain(column: Domain) -> str:
    values = (
        f"a number from {column.range[0]:.15g} to {column.range[1]:.15g}" if column.range else _either(column.levels)
    )
    if isinstance(column, Covariate):
        values += f"; {_either(column.missing_values)} means missing" if column.missing_values else ""
        values += f"; if missing, {column.missing.fill!r}" if isinstance(column.missing, Fill) else ""
    return f"{column.column}: {values}"


def columns(study: Study) -> list[str]:
    treatment = study.treatment
    arms = f"{_either(treatment.treated)} is treated, {_either(treatment.control)} is not"
    left_out = f", and {_either(treatment.exclude)} is left out" if treatment.exclude else ""
    where = "read at every site" if study.rewards else "read at the host only"
    return [
        f"{treatment.column} (the treatment): {arms}{left_out}",
        f"{study.outcome.column} (the outcome): {where}",
        *map(_domain, study.covariates),
        *(f"Only patients with {_domain(rule)}" for rule in study.include),
    ]


def _host_learns(study: Study) -> list[str]:
    disclosure, learns = study.disclosure, []
    if disclosure.reveal == "scores":
        outputs = "; ".join(_OUTPUTS[output] for output in disclosure.outputs)
        learns.append(f"For each candidate: {outputs}. Each is rounded to about {disclosure.resolution:g} nats.")
    if disclosure.reveal == "ranking":
        learns.append(f"The order of the candidates by {disclosure.outputs[0]}, and no score.")
    if verdict := study.verdict:
        bar = f"cut its error by {verdict.min_error_fall:.1%}" if verdict.min_error_fall else ""
        bar = bar or f"gain {verdict.min_gain:g} nats of {study.verdict_output}"
        only = ", and no score or order" if disclosure.reveal == "verdict" else ""
        learns.append(f"For each candidate, yes or no: whether a merge would {bar}{only}.")
        learns.append(f"That is judged after rounding the gain to about {disclosure.resolution:g} nats.")
    if "shapley" in disclosure.outputs:
        learns.append("With more than eight candidates the shares are estimates, and it learns their standard errors.")
    if disclosure.best_up_to:
        learns.append(
            f"If it asks: the set of up to {disclosure.best_up_to} candidates that teach most together, and that "
            "set's eig_cate. Neither the exhaustive nor the greedy search opens any other set, or a step's choice."
        )
    if disclosure.epsilon:
        learns.append(
            f"Each score carries the candidate's own noise, which is within {noise.margin(study):.3g} nats 19 times "
            f"in 20. A round is differentially private for each of its patients, with epsilon {disclosure.epsilon:g}."
        )
    elif disclosure.reveal == "scores":
        learns.append("Scores hint at a candidate's size and mix of patients. Only noise (epsilon) would bound that.")
    return learns


def who_learns_what(study: Study) -> dict[str, list[str]]:
    few = f", such as having fewer than {rows_needed(study)} usable rows" if rows_needed(study) else ""
    took_part = f"Who took part, and a fixed reason for each site that did not{few}."
    if study.rewards:
        own = "Its own estimate of the average effect, with an interval: the better, the more it gave."
        mediator = (
            "AS MEDIATOR, the estimate of the average effect and its standard error for every coalition of sites, "
            "your site alone included. These come from your patients' outcomes."
        )
        welfare = "It shows its operators the total worth of the rewards."
        return {
            "host": [own, took_part],
            "candidate": [own, "Who took part."],
            "coordinator": [mediator, welfare, took_part],
        }
    joint = study.disclosure.reveal == "ranking" or study.disclosure.best_up_to or "shapley" in study.disclosure.outputs
    others = " In a joint computation, also which other candidates are in it." if joint else ""
    return {
        "host": [*_host_learns(study), took_part],
        "candidate": [f"The study, who asked, and that a round ran. Not its own result.{others}"],
        "coordinator": [f"{took_part} How long each step took. No share and no score."],
    }


def describe(study: Study) -> dict[str, Any]:
    return {
        "study": study.name,
        "fingerprint": study.fingerprint,
        "columns": columns(study),
        "model": "Linear regression on treatment and covariates" if study.rewards else model_of(study).describe(),
        "max_rows": study.max_rows,
        "learns": who_learns_what(study),
        "trust": "No row leaves a site, provided that the coordinator is not a site and does not collude with one.",
    }


def lines(document: dict[str, Any]) -> list[str]:
    sections = {
        "Columns read": document["columns"],
        "Model": [f"{document['model']}, for at most {document['max_rows']:,} rows a site."],
        "The host learns": document["learns"]["host"],
        "A candidate learns": document["learns"]["candidate"],
        "The coordinator learns": document["learns"]["coordinator"],
        "Trust": [document["trust"]],
    }
    text = [f"Study: {document['study']}", f"Fingerprint: {document['fingerprint']}"]
    for title, items in sections.items():
        text += [
            "",
            title,
            *(textwrap.fill(item, 79, initial_indent="  - ", subsequent_indent="    ") for item in items),
        ]
    return text
