import json
import re
import subprocess
import tomllib
from fnmatch import fnmatch

import pytest
from operations.tools import ENVIRONMENT, needs
from support import MERGEWORTH, ROOT, make_rows, make_study, write_rows

from mergeworth.doctor.data import examine_data
from shared.config import Member

DEPLOY = ROOT / "deploy"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=100, **{"env": ENVIRONMENT} | options)


@needs("systemd-analyze")
@pytest.mark.parametrize("role", ["coordinator", "host", "candidate"])
def test_the_unit_is_sound_and_hardened(tmp_path, role):
    text = (DEPLOY / "mergeworth@.service").read_text().replace("/opt/mergeworth/bin/mergeworth", str(MERGEWORTH))
    (unit := tmp_path / f"mergeworth@{role}.service").write_text(text)
    verified = run("systemd-analyze", "verify", unit)
    assert verified.returncode == 0 and unit.name not in verified.stderr, verified.stderr
    assert run("systemd-analyze", "security", "--offline=true", "--threshold=19", unit).returncode == 0
    started = run(*re.search("ExecStart=(.*)", text)[1].replace("%i", role).split(), "--help")
    assert started.returncode == 0 and f"Usage: mergeworth {role}" in started.stdout


@needs("docker-compose")
def test_the_services_of_the_compose_file_join_one_federation(tmp_path):
    (tmp_path / "study.toml").write_text(make_study().to_toml())
    for site in ("harbour", "north", "south"):
        write_rows(tmp_path / f"{site}.csv", make_rows(20))
    parsed = run(
        *("docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format", "json"),
        env=ENVIRONMENT | {"TRIAL": str(tmp_path)},
    )
    assert (parsed.returncode, parsed.stderr) == (0, "")
    services, processes = json.loads(parsed.stdout)["services"], []
    (tmp_path / "post").mkdir()
    for service in services.values():
        mounts = {volume["target"]: str(tmp_path / volume["source"]) for volume in service["volumes"]}

        def outside(text, mounts=mounts):
            return re.sub(r"(?<!\S)/[\w.]+", lambda path: mounts[path[0]], text)

        variables = {
            key: outside(text) for key, text in (service["environment"] | {"MERGEWORTH_CONFIG": "/node"}).items()
        }
        command = ["timeout", "100", *map(outside, service["entrypoint"] + service["command"]), "--help"]
        processes.append(subprocess.Popen(command, env=ENVIRONMENT | variables))
    assert [process.wait() for process in processes] == [0] * 5

    members = {name: Member.load(tmp_path / name) for name in services}
    assert len({member.federation.fingerprint for member in members.values()}) == 1
    for name in ("coordinator", "harbour", "north", "south"):
        card = members[name].card
        assert services[name]["command"] == [card.role] and (card.address or name).split(":")[0] == name
        assert name == "coordinator" or next(examine_data(members[name].config, make_study())).status == "ok"
    assert not any("PRIVATE" in path.read_text() for path in (tmp_path / "post").iterdir())


def test_the_image_is_built_from_the_whole_package_with_the_projects_torch():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    admitted = re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    for path in (*project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"], project["project"]["readme"]):
        assert any(fnmatch(path, pattern) for pattern in admitted), path
    pin = run("sh", "-c", re.search(r"\$\((grep .*)\)", (DEPLOY / "Dockerfile").read_text())[1], cwd=ROOT).stdout
    assert pin.strip() in project["project"]["dependencies"]
