"""A site's table, read as its node would read it. Nothing is stored."""

from collections import deque
from collections.abc import Iterator

from candidate_node.consent import Consent
from candidate_node.store import CandidateStore
from mergeworth.doctor.findings import Finding, Trouble, examine
from shared.config import STATE, Config
from shared.data.formats import open_table
from shared.data.formats.base import Wanted
from shared.data.reader import Reader
from shared.errors import MergeworthError
from shared.net.federation import Role
from shared.protocols.admission import rows_needed
from shared.study import Study


def examine_data(config: Config, given: Study | None) -> Iterator[Finding]:
    try:
        studies = [given] if given else _served(config)
    except (MergeworthError, OSError) as error:
        yield Finding("studies", "failed", str(error), "studies")
        return
    if not studies:
        yield examine("data", _check_opens, config)
    for study in studies:
        yield examine(f"data for {study.name!r}", _check_rows, config, study)


def _served(config: Config) -> list[Study]:
    if config.role == Role.HOST or not config.path(STATE).exists():
        return [Study.load(path) for path in config.studies]
    consent = Consent(CandidateStore(config.path(STATE)), config.policy)
    return [consent.study(fingerprint) for fingerprint in sorted({row["fingerprint"] for row in consent.approved()})]


def _check_opens(config: Config) -> str:
    with open_table(config.source, Wanted()):
        return f"{config.source} opens. Give --study to test its rows."


def _check_rows(config: Config, study: Study) -> str:
    reader = Reader(study, config.source, outcome=config.role == Role.HOST or bool(study.rewards), hints=True)
    deque(reader, maxlen=0)
    counts = f"{reader.rows_used:,} rows are usable, and {reader.rows_dropped:,} are left out."
    if config.role == Role.CANDIDATE:
        if reader.rows_used < rows_needed(study):
            cure = (
                f"With fewer than {rows_needed(study)}, this site declines. `mergeworth check` says what was left out."
            )
            raise Trouble("too few rows", counts, cure, "warning")
        if objection := config.policy.objection(study):
            raise Trouble("policy", objection, "Ask the host to change the study, or change the policy.", "warning")
    elif not reader.rows_used:
        raise Trouble("too few rows", counts, "`mergeworth check` says why they were left out.")
    return counts
