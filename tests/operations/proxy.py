"""A real HTTP CONNECT proxy."""

import socket
import subprocess
from contextlib import contextmanager

from nodes import eventually

from mergeworth.simulation.sandbox import free_addresses


@contextmanager
def tinyproxy(folder, *settings):
    """Yields its address. It logs to `proxy.log`."""
    (address,) = free_addresses(1)
    name, port = address.split(":")
    lines = f"Listen {name}", f"Port {port}", "LogLevel Connect", f'LogFile "{folder}/proxy.log"', *settings, ""
    (folder / "proxy.conf").write_text("\n".join(lines))

    def listens():
        with socket.socket() as probe:
            return not probe.connect_ex((name, int(port)))

    with subprocess.Popen(["timeout", "200", "tinyproxy", "-d", "-c", folder / "proxy.conf"]) as process:
        try:
            eventually(listens)
            yield address
        finally:
            process.terminate()
