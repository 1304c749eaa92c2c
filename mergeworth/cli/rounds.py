"""`round` and `results`."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from mergeworth.cli.common import (
    AnyRound,
    AsJson,
    Best,
    ConfigFile,
    Costs,
    StudyFile,
    console,
    example,
    parse_costs,
    progress,
    show,
)
from shared.errors import RoundError

if TYPE_CHECKING:
    from mergeworth.client import Client, Round

RoundId = Annotated[str, typer.Argument(metavar="ROUND", help="The round's id.")]

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Start, follow and cancel rounds.", no_args_is_help=True)
    group.command(epilog=example("round start study.toml --host harbour --patience 3d --config analyst"))(start)
    group.command(epilog=example("round status --watch --config analyst"))(status)
    group.command("list", epilog=example("round list --config analyst"))(list_rounds)
    group.command(epilog=example("round cancel 5f0c2a9be1d34c77 --config analyst"))(cancel)
    group.command(epilog=example("round sites --config analyst"))(sites)
    app.add_typer(group, name="round")
    app.command(epilog=example("results --config analyst --json"))(results)


def duration(text: str) -> float:
    if not (match := re.fullmatch(r"(\d{1,9}\.?\d*) ?([smhd]?)", str(text).strip().lower())):
        raise typer.BadParameter("a duration is a number and s, m, h or d, such as 90s or 3d.")
    return float(match[1]) * _SECONDS[match[2]]


def start(
    study: StudyFile,
    config: ConfigFile,
    host: Annotated[str, typer.Option(metavar="NAME", help="The host. By default, an analyst's own.")] = "",
    candidate: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this one. Repeat it.")] = None,
    best: Best = 0,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the end.")] = False,
    patience: Annotated[
        float,
        typer.Option(parser=duration, metavar="TIME", help="Keep trying sites that are offline or have not approved."),
    ] = 0,
    timeout: Annotated[float, typer.Option(parser=duration, metavar="TIME", help="Give up a silent site.")] = 30,
    request_id: Annotated[str, typer.Option(metavar="ID", help="Repeating an id gives the same round.")] = "",
    as_json: AsJson = False,
) -> None:
    """Start a round."""
    from mergeworth.client import Client

    with Client(config) as client:
        round = client.start(
            study,
            host=host,
            candidates=candidate or (),
            best=best,
            patience=patience,
            timeout=timeout,
            request_id=request_id,
        )
        _show(_follow(client, round, lines=False) if wait else round, as_json, judge=wait)


def status(
    config: ConfigFile,
    round: AnyRound = None,
    watch: Annotated[bool, typer.Option("--watch", "--wait", help="Follow it to its end.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show where a round stands."""
    from mergeworth.client import Client

    with Client(config) as client:
        if not (found := [client.status(round)] if round else client.rounds(1)):
            raise RoundError("there is no round yet.")
        _show(_follow(client, found[0], lines=True) if watch else found[0], as_json, judge=watch)


def list_rounds(
    config: ConfigFile,
    limit: Annotated[int, typer.Option(min=1, max=100, help="How many to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the latest rounds."""
    from mergeworth.client import Client
    from mergeworth.tables import table_of

    with Client(config) as client:
        rounds = [round.to_dict() for round in client.rounds(limit)]
    brief = [{key: round[key] for key in ("round", "state", "study", "host", "started_at")} for round in rounds]
    show(as_json, {"rounds": rounds}, table_of(brief) if rounds else "There is no round yet.")


def cancel(round: RoundId, config: ConfigFile, as_json: AsJson = False) -> None:
    """Stop a round. The host keeps the scores that it has."""
    from mergeworth.client import Client

    with Client(config) as client:
        _show(client.cancel(round), as_json, judge=False)


def sites(config: ConfigFile, as_json: AsJson = False) -> None:
    """Show which sites are connected."""
    from mergeworth.client import Client
    from mergeworth.tables import table_of

    with Client(config) as client:
        found = client.sites()
    show(as_json, {"sites": found}, table_of(found))


def results(config: ConfigFile, round: AnyRound = None, cost: Costs = None, as_json: AsJson = False) -> None:
    """Read a round's result from your host, or a candidate's own reward."""
    from mergeworth.client import Client
    from mergeworth.tables import result_lines, table_of
    from shared.config import Member
    from shared.net.federation import Role

    if (member := Member.load(config, Role.ANALYST, Role.CANDIDATE)).card.role == Role.CANDIDATE:
        from candidate_node.steward import Steward

        reward = Steward(member).reward(round)
        return show(as_json, reward, f"Round {reward['round']}", table_of([reward["reward"]]))
    with Client(config) as client:
        result = client.results(round)
    result = result.with_costs(parse_costs(cost)) if cost else result
    return show(as_json, result.to_dict(), *result_lines(result))


def _follow(client: "Client", round: "Round", lines: bool) -> "Round":
    with progress(f"Round {round.id}") as update:

        def on_change(now: "Round") -> None:
            candidates = now.to_dict()["candidates"]
            scored = sum(candidate["status"] == "scored" for candidate in candidates)
            update(scored / len(candidates) or None, f"Round {now.id}: {now.state}")
            if lines:
                statuses = ", ".join(f"{candidate['name']} {candidate['status']}" for candidate in candidates)
                console(stderr=True).print(f"{now.state}: {statuses}")

        return client.wait(round, on_change)


def _show(round: "Round", as_json: bool, judge: bool) -> None:
    from mergeworth.tables import round_lines

    show(as_json, round.to_dict(), *round_lines(round.to_dict()))
    if judge and round.failure:
        raise RoundError(round.failure)
