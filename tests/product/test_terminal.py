"""The command line as a terminal, a pipe and a shell meet it."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys

import psutil
import pytest
import typer
from nodes import eventually
from rich.console import Console
from support import MERGEWORTH, ROOT, cli, make_study
from typer.testing import CliRunner

from mergeworth.cli import app
from mergeworth.tables import result_lines


def walk(command, path=()):
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from walk(inner, (*path, name))


COMMANDS = dict(walk(typer.main.get_command(app)))


def imported_by(*commands, cwd=None):
    """The packages that one process holds after these commands, and their exit codes."""
    script = """
import json, sys
from mergeworth.cli import main
codes = []
for sys.argv[1:] in json.loads(sys.argv[1]):
    try:
        main()
    except SystemExit as exit:
        codes.append(exit.code)
print(json.dumps([codes, list(sys.modules)]))
"""
    arguments = json.dumps([list(map(str, command)) for command in commands])
    ran = subprocess.run([sys.executable, "-c", script, arguments], capture_output=True, text=True, cwd=cwd)
    assert ran.returncode == 0, ran.stderr
    codes, modules = json.loads(ran.stdout.splitlines()[-1])
    return codes, {module.split(".")[0] for module in modules}, ran


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_every_command_has_an_example_that_uses_its_own_options(path):
    text = CliRunner().invoke(app, [*path, "--help"]).output
    examples = re.findall(r"^ +mergeworth (.*)", text.split("Example:")[1].replace("\\\n", ""), re.MULTILINE)
    assert examples
    assert max(map(len, text.splitlines())) <= 80
    assert not re.search(r"\w,?\.\.\.$", text.partition("Commands:")[2], re.MULTILINE), "a summary is cut short"
    for words in map(shlex.split, examples):
        assert tuple(words[: len(path)]) == path
        command = COMMANDS.get(tuple(words[:2])) or COMMANDS[words[0],]
        known = {"--help", *(option for parameter in command.params for option in parameter.opts)}
        assert {word for word in words if word.startswith("--")} <= known


def test_the_manual_lists_every_command():
    manual = (ROOT / "docs" / "commands.md").read_text()
    leaves = [" ".join(path) for path, command in COMMANDS.items() if not hasattr(command, "commands")]
    assert [name for name in leaves if not re.search(rf"^\| `{name}\b", manual, re.MULTILINE)] == []


def test_help_imports_nothing_heavy():
    codes, packages, _ = imported_by(["--help"], *([name, "--help"] for name in COMMANDS[()].commands))
    assert set(codes) == {0}
    assert not packages & {"numpy", "cryptography", "rich", "grpc", "jinja2", "matplotlib", "polars", "torch"}


def test_client_commands_never_import_torch(forms, federation, tmp_path):
    study, rewards, root = tmp_path / "study.toml", federation.root / "rewards.toml", federation.root
    study.write_text(forms["single"].study.to_toml())
    (tmp_path / "forest.toml").write_text(make_study(model={"kind": "forest"}, limits={"max_rows": 500}).to_toml())
    (tmp_path / "gp.toml").write_text(make_study(model={"kind": "gp", "terms": 8}).to_toml())
    analyst, steward = ("--config", root / "ann"), ("--config", root / "twin")
    commands = [
        ["init", "new", "--role", "operator"],
        ["federation", "show", root / "ann" / "federation.toml"],
        ["study", "init", federation.data("host"), "--treatment", "t", "--outcome", "y"],
        ["study", "describe", study],
        ["study", "pending", *steward],
        *(["study", "approve", each, "--host", "host", *steward] for each in (rewards, "forest.toml", "gp.toml")),
        ["study", "revoke", rewards, "--host", "host", *steward],
        ["audit", "verify", *steward],
        ["audit", "show", *steward],
        ["check", study, federation.data("twin")],
        ["doctor", *analyst],
        ["doctor", *steward],
        ["round", "start", study, "--candidate", "twin", "--wait", *analyst],
        *(["round", name, *analyst] for name in ("status", "list", "sites")),
        ["results", *analyst],
        ["results", *steward],
        ["report", *analyst],
        ["demo", "--report", "demo.html"],
    ]
    codes, packages, ran = imported_by(*commands, cwd=tmp_path)
    assert codes == [0] * len(commands), ran.stderr
    assert not packages & {"torch", "crypten", "gpytorch"}
    assert "\x1b" not in ran.stdout + ran.stderr
    assert re.search(r"<h1>[^<]* Riverside: it would cut the expected error", (tmp_path / "demo.html").read_text())


def test_a_narrow_terminal_keeps_every_number_whole(forms):
    for form in ("scores", "everything", "costs"):
        screen = Console(width=80)
        with screen.capture() as captured:
            screen.print(result_lines(forms[form])[2])
        for candidate in forms[form].candidates:
            assert {f"{candidate.eig:.3f}", str(candidate.equivalent_patients)} < set(captured.get().split())


def test_a_locale_that_cannot_spell_a_name(forms, federation):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    ran = cli("results", forms["tie"].round, "--config", federation.root / "ann", env=ascii_only)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert ran.stdout.isascii()
    assert r"\u6771\u4eac Universit\xe4t" in ran.stdout


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_closed_pipe_is_no_failure(federation, form):
    reader, writer = os.pipe()
    os.close(reader)
    command = [MERGEWORTH, "study", "describe", federation.root / "rewards.toml", *form]
    ran = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (0, b"")


def test_an_error_cannot_redraw_the_terminal():
    ran = cli("study", "describe", "\x1b[2J.toml")
    assert (ran.returncode, ran.stderr) == (2, "error: \\x1b[2J.toml: No such file or directory.\n")


def test_a_terminal_shows_progress_and_ctrl_c_leaves_nothing(tmp_path):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "TMPDIR": str(tmp_path)}
    with psutil.Popen([MERGEWORTH, "demo"], stdout=terminal, stderr=terminal, env=environment) as demo:
        seen = b""
        while b"Starting the nodes" not in seen:
            seen += os.read(screen, 1 << 16)
        children = eventually(demo.children)
        demo.send_signal(signal.SIGINT)
        assert demo.wait() == 130
    seen += os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert b"Traceback" not in seen
    assert b"\x1b[?25h" in seen, "the cursor must come back"
    assert not any(child.is_running() for child in children)
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_stops_a_watch_and_leaves_the_round(federation):
    with federation.client() as client:
        round = client.start(make_study(name="unapproved"), candidates=["twin"], patience=600)
        command = [MERGEWORTH, "round", "status", round.id, "--watch", "--config", federation.root / "ann"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as watch:
            next(line for line in watch.stderr if line.startswith("waiting"))
            watch.send_signal(signal.SIGINT)
            assert watch.wait(30) == 130
            assert "Traceback" not in watch.stderr.read()
        assert not client.status(round).ended
        client.cancel(round)


def test_bash_completes_commands_and_options():
    script = f"""
        PATH={MERGEWORTH.parent}:$PATH
        eval "$(mergeworth --show-completion)"
        try() {{
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            _mergeworth_completion mergeworth
            echo "${{COMPREPLY[@]}}"
        }}
        try mergeworth study app
        try mergeworth report --ou
    """
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split() == ["approve", "--out"]
