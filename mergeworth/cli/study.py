"""`study`: drafting and reading a study, and the steward's consent at a candidate."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mergeworth.cli.check import study_init
from mergeworth.cli.common import AsJson, ConfigFile, example, progress, show

if TYPE_CHECKING:
    from candidate_node.steward import Steward
    from shared.study import Study

Named = Annotated[str, typer.Argument(metavar="STUDY", help="A study file, or a fingerprint from `study pending`.")]
Host = Annotated[str, typer.Option(metavar="NAME", help="The host that asks.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Draft, read, approve and revoke studies.", no_args_is_help=True)
    drafting = "study init patients.csv --treatment arm --outcome weight --out study.toml"
    group.command("init", epilog=example(drafting))(study_init)
    group.command(epilog=example("study describe study.toml", "study describe 3fa85f64c1d2e907 --config north"))(
        describe
    )
    group.command(epilog=example("study pending --config north"))(pending)
    group.command(epilog=example("study approve 3fa85f64c1d2e907 --host harbour --rounds 5 --config north"))(approve)
    group.command(epilog=example("study revoke 3fa85f64c1d2e907 --host harbour --config north"))(revoke)
    app.add_typer(group, name="study")


def steward_of(config: Path) -> "Steward":
    from candidate_node.steward import Steward
    from shared.config import Member
    from shared.net.federation import Role

    return Steward(Member.load(config, Role.CANDIDATE))


def _find(named: str, config: Path | None) -> "Study":
    from shared.study import Study

    return Study.load(named) if config is None or Path(named).exists() else steward_of(config).consent.study(named)


def describe(
    study: Named,
    config: Annotated[Path | None, typer.Option(envvar="MERGEWORTH_CONFIG", help="A candidate's config.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a study in plain words: its columns, who learns what, and its fingerprint."""
    from mergeworth import plain_words

    document = plain_words.describe(_find(study, config))
    show(as_json, document, *plain_words.lines(document))


def pending(config: ConfigFile, as_json: AsJson = False) -> None:
    """List the studies that wait for this candidate, and those that it serves."""
    from candidate_node.consent import SHORT_FINGERPRINT
    from mergeworth.tables import table_of

    consent = steward_of(config).consent
    lists, spent = {"pending": consent.pending(), "approved": consent.approved()}, consent.epsilon_spent()
    lines: list[object] = []
    for title, rows in lists.items():
        brief = [row | {"fingerprint": row["fingerprint"][:SHORT_FINGERPRINT]} for row in rows]
        lines += [f"{title.title()}:", table_of(brief), ""] if rows else [f"{title.title()}: none."]
    show(as_json, lists | {"epsilon_spent": spent}, *lines, f"Epsilon spent: {spent:g}")


def approve(
    study: Named,
    host: Host,
    config: ConfigFile,
    rounds: Annotated[int, typer.Option(min=1, max=10**9, help="How many rounds that host may run from now.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Let this candidate answer a study for one host."""
    from shared.protocols.admission import rows_needed

    found = _find(study, config)
    with progress("Summarising the data"):
        reader = steward_of(config).approve(found, host, rounds)
    document = {"study": found.name, "fingerprint": found.fingerprint, "host": host, "rounds": rounds}
    few = " That is too few, so this site will decline." if reader.rows_used < rows_needed(found) else ""
    show(
        as_json,
        document | {"rows_used": reader.rows_used, "rows_dropped": reader.rows_dropped},
        f"Approved {found.name!r} for {host!r}, for {rounds} round{'s' * (rounds > 1)}.",
        f"{reader.rows_used:,} rows are usable, and {reader.rows_dropped:,} are left out.{few}",
    )


def revoke(study: Named, host: Host, config: ConfigFile, as_json: AsJson = False) -> None:
    """Withdraw an approval, or turn down a request."""
    found = _find(study, config)
    steward_of(config).consent.revoke(found, host)
    document = {"study": found.name, "fingerprint": found.fingerprint, "host": host}
    show(as_json, document, f"Revoked {found.name!r} for {host!r}. No further computation of it will start.")
