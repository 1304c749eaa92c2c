"""`doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from mergeworth.cli.common import AsJson, ConfigFile, example, progress, show


def register(app: typer.Typer) -> None:
    app.command(epilog=example("doctor --config north", "doctor --config north --study study.toml"))(doctor)


def doctor(
    config: ConfigFile,
    study: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Test the data on this study, not on those that it serves.")
    ] = None,
    timeout: Annotated[float, typer.Option(min=0.1, max=120, help="Seconds to wait for each answer.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Test the config, the key, each link and the data, and name the cause and cure of each fault."""
    from mergeworth.doctor import diagnose
    from shared.study import Study

    with progress("Testing the set-up"):
        findings = list(diagnose(config, Study.load(study) if study else None, timeout))
    lines, failed = [], sum(finding.status == "failed" for finding in findings)
    for finding in findings:
        cause = f"{finding.cause}: " if finding.cause and not finding.check.startswith(finding.cause) else ""
        text = "\n".join(filter(None, [f"{finding.check}: {cause}{finding.detail}", finding.cure]))
        lines.append(f"{finding.status:9}" + text.replace("\n", "\n" + 9 * " "))
    verdict = f"{failed} of {len(findings)} checks failed." if failed else "No check failed."
    show(as_json, {"ok": not failed, "checks": [vars(finding) for finding in findings]}, *lines, "", verdict)
    if failed:
        raise typer.Exit(1)
