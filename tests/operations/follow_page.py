"""Follows the administrator's page on separate machines. It runs each `sh` block where the block's first line says.

Beyond that it does what the page leaves to people: it carries the cards and the federation file, reads out the
fingerprint, and waits for a node to say that it is ready. Run it under `ISOLATED`, with a folder for each machine.
"""

import errno
import re
import shutil
import socket
import subprocess
import sys
import time
import tomllib
from pathlib import Path

from operations.network import Network, at
from operations.tools import ENVIRONMENT
from support import ROOT

HOST, DIRECT, PROXIED = "NY", ["MS", "MN"], ["KY"]
CANDIDATES = DIRECT + PROXIED
PLACES = {
    "the coordinator": ["coordinator"],
    "the host": ["host"],
    "a candidate without a proxy": DIRECT,
    "a candidate with a proxy": PROXIED,
    "every candidate": CANDIDATES,
    "every machine": ["coordinator", "host", *CANDIDATES],
}


def wire(root):
    network = Network([*PLACES["every machine"], "proxy"])
    for name in CANDIDATES:
        outbound = f"policy drop; ip daddr {network.addresses['proxy']} accept" if name in PROXIED else ""
        network.firewall(name, "policy drop; ct state established accept", outbound)
        with socket.socket() as probe:
            probe.settimeout(0.1)
            assert probe.connect_ex((network.addresses[name], 7440)) == errno.EAGAIN, "inbound traffic is not dropped"
    settings = f'Port 3128\nConnectPort 7440\nConnectPort 7441\nLogLevel Connect\nLogFile "{root}/proxy.log"\n'
    (root / "proxy.conf").write_text(settings)
    subprocess.run([*at("proxy"), "tinyproxy", "-c", root / "proxy.conf"], check=True)


def carry_files(root):
    for card in root.glob("*/*/card.toml"):
        shutil.copy(card, root / "coordinator/cards" / f"{tomllib.loads(card.read_text())['name']}.toml")
    if (built := root / "coordinator/federation.toml").exists():
        for name in ("host", *CANDIDATES):
            shutil.copy(built, root / name)


def set_policy(root):
    """The one step that is not on the page: this study asks for a finer resolution than a candidate gives unasked."""
    for name in CANDIDATES:
        if (config := root / name / "node/config.toml").exists() and "[policy]" not in config.read_text():
            config.write_text(config.read_text() + "\n[policy]\nfinest_resolution = 1e-6\n")


def await_ready(root, names):
    deadline = time.monotonic() + 180
    for name in names:
        log, word = root / name / "node.log", '"listening"' if name == "coordinator" else '"connected"'
        while word not in log.read_text():
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)


def follow(root):
    (root / "coordinator/cards").mkdir()
    variables, started = ENVIRONMENT | {"HOST": HOST}, []
    for block in re.findall(r"```sh\n(.*?)```", (ROOT / "docs/administrator.md").read_text(), re.DOTALL):
        names, shells = PLACES[block.partition("\n")[0].removeprefix("# At ")], []
        if not (starts_node := block.endswith("&\n")):
            await_ready(root, started)
        for name in names:
            with (root / name / "screen").open("a") as screen:
                command, site = [*at(name), "bash", "-euo", "pipefail", "-c", block], HOST if name == "host" else name
                options = {"cwd": root / name, "env": variables | {"SITE": site}}
                shells.append(subprocess.Popen(command, stdout=screen, stderr=screen, **options))
        for name, shell in zip(names, shells, strict=True):
            assert shell.wait(180) == 0, f"{block}\nfailed at {name}:\n{(root / name / 'screen').read_text()}"
        started += names * starts_node
        carry_files(root)
        set_policy(root)
        if heard := re.search(r"Fingerprint: (\S+)", (root / "coordinator/screen").read_text()):
            variables["FINGERPRINT"] = heard[1]


if __name__ == "__main__":
    wire(Path(sys.argv[1]))
    follow(Path(sys.argv[1]))
