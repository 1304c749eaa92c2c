"""Opens a TCP connection as a node would, one step at a time, so that a failure has one cause."""

import http.client
import os
import socket

from mergeworth.doctor.findings import Trouble
from shared.net.channels import proxy_parts
from shared.net.federation import split_address

_PROXY_VARIABLES = "https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"


def connect(address: str, proxy: str | None, timeout: float) -> socket.socket:
    if proxy:
        return _tunnel(address, proxy, timeout)
    try:
        return _direct(address, timeout)
    except Trouble as trouble:
        if any(map(os.environ.get, _PROXY_VARIABLES)):
            trouble.cure += " This shell names a proxy, but a node uses only the `proxy` in its config."
        raise


def _direct(address: str, timeout: float) -> socket.socket:
    name, port = split_address(address)
    try:
        return socket.create_connection((name, port), timeout)
    except (socket.gaierror, UnicodeError):
        cure = "Check its spelling, and this machine's DNS. If only a proxy knows outside names, set `proxy`."
        raise Trouble("name lookup", f"{name} has no address that this machine can find.", cure) from None
    except ConnectionRefusedError:
        detail = f"the connection to {address} was refused: nothing listens there, or a firewall rejects it."
        raise Trouble("firewall", detail, f"Check that the node runs, and that TCP port {port} is open.") from None
    except OSError as error:
        what = f"is silent for {timeout:g} s" if isinstance(error, TimeoutError) else f"gives {error.strerror!r}"
        detail = f"{address} {what}: a firewall drops the traffic, or that machine is off."
        cure = f"Allow TCP port {port} out of this network and into that one, or set `proxy`."
        raise Trouble("firewall", detail, cure) from None


def _tunnel(address: str, proxy: str, timeout: float) -> socket.socket:
    place, header = proxy_parts(proxy)
    try:
        link = _direct(place, timeout)
    except Trouble as trouble:
        raise Trouble("proxy", f"the proxy is unreachable: {trouble.detail}", "Check `proxy` in the config.") from None
    try:
        lines = f"CONNECT {address} HTTP/1.1", f"Host: {address}", *filter(None, [header]), "", ""
        link.sendall("\r\n".join(lines).encode())
        with http.client.HTTPResponse(link, method="CONNECT") as response:
            response.begin()
    except (OSError, http.client.HTTPException):
        link.close()
        detail = f"the proxy at {place} gave no HTTP answer when asked for {address}."
        cure = "Check that it is an HTTP proxy, and that the firewall lets it reach that address."
        raise Trouble("proxy", detail, cure) from None
    if response.status // 100 == 2:
        return link
    link.close()
    raise _refusal(response.status, f"the proxy at {place}", address, bool(header))


def _refusal(status: int, proxy: str, address: str, gave_password: bool) -> Trouble:
    if status in (401, 407):
        what = "refuses the user name and password" if gave_password else "needs a password"
        cure = 'Set proxy = "http://USER:PASSWORD@HOST:PORT". The proxy must accept Basic authentication.'
        return Trouble("proxy", f"{proxy} {what} (HTTP {status}).", cure)
    if status >= 500:
        cure = "Check that the node runs, and that the proxy can look up its name and reach its port."
        return Trouble("proxy", f"{proxy} cannot reach {address} (HTTP {status}).", cure)
    cure = f"Have it allow CONNECT to port {split_address(address)[1]} of that name. Many proxies allow only port 443."
    return Trouble("proxy", f"{proxy} refuses to connect to {address} (HTTP {status}).", cure)
