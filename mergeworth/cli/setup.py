"""`init` and `federation`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from mergeworth.cli.common import AsJson, ConfigFile, example, show, tell
from shared.errors import InputError

if TYPE_CHECKING:
    from shared.net.federation import Federation

RoleName = Literal["coordinator", "host", "candidate", "operator", "analyst"]
FederationFile = Annotated[Path, typer.Argument(metavar="FILE", help="The federation file.")]


def register(app: typer.Typer) -> None:
    examples = example(
        "init north --role candidate --data patients.csv",
        "init harbour --role host --address harbour.example.org:7441 --data patients.csv",
        "init analyst --role analyst --host harbour",
        "init north --renew",
    )
    app.command(epilog=examples)(init)
    group = typer.Typer(help="Build, read and accept the federation file.", no_args_is_help=True)
    group.command(epilog=example("federation build cards/*.toml --out federation.toml"))(build)
    group.command("show", epilog=example("federation show federation.toml"))(show_federation)
    accepting = "federation accept federation.toml --fingerprint ABCD-EFGH-IJKL-MNOP-QRST --config north"
    group.command(epilog=example(accepting))(accept)
    app.add_typer(group, name="federation")


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def init(
    folder: Annotated[Path, typer.Argument(help="Where to keep the key, the card, the config and the state.")],
    role: Annotated[RoleName | None, typer.Option(help="What this member does.")] = None,
    name: Annotated[str | None, typer.Option(help="Its name in the federation. By default, the folder's.")] = None,
    address: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Where others dial it.")] = None,
    listen: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Where it binds, if not everywhere.")] = None,
    host: Annotated[str | None, typer.Option(metavar="NAME", help="An analyst's host.")] = None,
    data: Annotated[Path | None, typer.Option(metavar="FILE", help="A site's table.")] = None,
    study: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A study for a host to fit ahead.")] = None,
    proxy: Annotated[str | None, typer.Option(metavar="URL", help="An HTTP CONNECT proxy to dial through.")] = None,
    finest_resolution: Annotated[float | None, typer.Option(help="The finest that a candidate serves.")] = None,
    days: Annotated[int, typer.Option(min=1, max=3650, help="How long the certificate lasts.")] = 730,
    renew: Annotated[bool, typer.Option("--renew", help="Make a new key and card, and keep all else.")] = False,
    as_json: AsJson = False,
) -> None:
    """Make a member's key, public card and config."""
    from mergeworth import membership
    from shared.config import CARD, CONFIG

    public = _given(address=address, host=host)
    if renew:
        if role or name or listen or data or study or proxy or finest_resolution:
            raise InputError(f"--renew changes only the key and the card. For other settings, edit {folder / CONFIG}.")
        card = membership.renew(folder, public, days)
    elif role is None:
        raise InputError("say what this member does, with --role.")
    else:
        settings = _given(
            listen=listen,
            proxy=proxy,
            data=data and {"file": data.absolute()},
            studies=[path.absolute() for path in study or ()],
            policy=_given(finest_resolution=finest_resolution),
        )
        card = membership.init(folder, {"name": name or folder.resolve().name, "role": role, **settings}, public, days)
        if role in ("host", "candidate") and not data:
            tell(f"Before the node runs, name its table under [data] in {folder / CONFIG}.")
        for path in (data, *(study or ())):
            if path and not path.exists():
                tell(f"{path} does not exist yet. If that is a slip, correct it in {folder / CONFIG}.")
    document = {"name": card.name, "role": card.role, "card": str(folder / CARD), "config": str(folder / CONFIG)}
    show(
        as_json,
        document | {"expires": card.expires.isoformat()},
        f"Made a key for {card}, good until {card.expires:%Y-%m-%d}. It never leaves {folder}.",
        f"Send {folder / CARD}, which is public, to whoever builds the federation file.",
    )


def build(
    cards: Annotated[list[Path], typer.Argument(metavar="CARD...", help="Every member's card.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")] = Path("federation.toml"),
    as_json: AsJson = False,
) -> None:
    """Join the members' cards into the federation file."""
    from mergeworth import membership
    from shared.config import CARD
    from shared.files import write_atomically
    from shared.net.federation import Card, Federation

    federation = membership.build(Card.load(path / CARD if path.is_dir() else path) for path in cards)
    if out.exists():
        try:
            Federation.load(out)
        except InputError:
            raise InputError(f"{out} exists and is not a federation file. Choose another --out.") from None
    write_atomically(out, federation.to_toml().encode(), membership.PUBLIC)
    _show(federation, as_json, f"Wrote {out}. Send it to every member, and read them the fingerprint by phone.")


def show_federation(file: FederationFile, as_json: AsJson = False) -> None:
    """List a federation file's members and its fingerprint."""
    from shared.net.federation import Federation

    _show(Federation.load(file), as_json)


def accept(
    file: FederationFile,
    config: ConfigFile,
    fingerprint: Annotated[str, typer.Option(help="As it was read to you, and not as it came with the file.")],
    as_json: AsJson = False,
) -> None:
    """Check the federation file, and take it into use."""
    from mergeworth import membership
    from shared.config import Config

    federation = membership.accept(Config.load(config), file, fingerprint)
    _show(federation, as_json, "Accepted. A node that is running must be restarted.")


def _show(federation: "Federation", as_json: bool, *closing: str) -> None:
    from mergeworth.tables import table_of

    members = [
        {"name": card.name, "role": card.role, "at": card.address or card.host, "expires": f"{card.expires:%Y-%m-%d}"}
        for card in federation.members
    ]
    warnings = [f"The certificate of {card} ends on {card.expires:%Y-%m-%d}." for card in federation.expiring()]
    document = {"fingerprint": federation.fingerprint, "members": members}
    show(as_json, document, table_of(members), "", *warnings, f"Fingerprint: {federation.fingerprint}", *closing)
