"""Several machines on this one: network namespaces on a bridge, with no route out."""

import ctypes
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

ISOLATED = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
"""Runs a command whose links, mounts and processes all end when it does."""


def can_isolate():
    return os.geteuid() == 0 and shutil.which("unshare") and not subprocess.run([*ISOLATED, "true"]).returncode


needs_namespaces = pytest.mark.skipif(
    not (can_isolate() and shutil.which("ip") and shutil.which("nft")),
    reason="network namespaces need root, iproute2 and nftables",
)


def run(*command, input=None):
    subprocess.run(list(map(str, command)), input=input, text=True, check=True, timeout=60)


def at(machine):
    """Goes before a command."""
    return ["ip", "netns", "exec", machine]


def enter(machine):
    """Move this thread, and any that it starts, to that machine."""
    with Path("/run/netns", machine).open() as namespace:
        assert not ctypes.CDLL(None).setns(namespace.fileno(), 0)


class Network:
    """For a process under `ISOLATED`, which is itself on the network."""

    def __init__(self, machines):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "this must not touch a real network"
        self.addresses = {name: f"10.74.0.{number}" for number, name in enumerate(machines, start=2)}
        run("mount", "-t", "tmpfs", "run", "/run")
        switch = ["link set lo up", "link add name switch up type bridge", "address add 10.74.0.1/24 dev switch"]
        for name in machines:
            switch.append(f"netns add {name}")
            switch.append(f"link add name to-{name} up master switch type veth peer name eth0 netns {name}")
        run("ip", "-batch", "-", input="\n".join(switch))
        for name, address in self.addresses.items():
            own = f"link set lo up\nlink set eth0 up\naddress add {address}/24 dev eth0"
            run("ip", "-netns", name, "-batch", "-", input=own)
        Path("/run/hosts").write_text("".join(f"{ip} {name}.example.org\n" for name, ip in self.addresses.items()))
        run("mount", "--bind", "/run/hosts", "/etc/hosts")

    def firewall(self, machine, inbound="", outbound=""):
        """Replace a machine's nftables rules. With none, all traffic passes."""
        hooks = {"input": inbound, "output": outbound}
        chains = "".join(f"chain {h} {{ type filter hook {h} priority 0; {rules}\n}}\n" for h, rules in hooks.items())
        run(*at(machine), "nft", "-f", "-", input=f"flush ruleset\ntable inet firewall {{\n{chains}}}\n")
