"""Tests a member's set-up, and names each fault's cause and cure. It is safe beside a running node."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from mergeworth.doctor import identity, link, machine
from mergeworth.doctor.findings import Finding, examine
from shared.config import Member
from shared.net.federation import SERVERS, SITES
from shared.study import Study

_LINKS_AT_ONCE = 32


def diagnose(path: Path, study: Study | None = None, timeout: float = 5) -> Iterator[Finding]:
    yield (first := examine("config", identity.check_config, path))
    if first.status == "failed":
        return
    member = Member.load(path)
    config, peers = member.config, link.peers_of(member)
    for card in member.federation.members:
        finding = examine(f"certificate of {card}", identity.check_certificate, member, card)
        if card == member.card or (card in peers and finding.status != "ok"):
            yield finding
        elif finding.status != "ok":  # the trouble of a member that we never dial
            yield replace(finding, status="warning")
    if config.role in (*SERVERS, *SITES):
        yield examine("disk", machine.check_disk, member)
    if config.role in SERVERS:
        yield examine("port", machine.check_port, member, timeout)
    if config.metrics:
        yield examine("metrics", machine.check_metrics, config.metrics, timeout)
    with ThreadPoolExecutor(_LINKS_AT_ONCE) as threads:
        yield from threads.map(lambda peer: examine(f"link to {peer}", link.check_link, member, peer, timeout), peers)
    if config.role in SITES:
        from mergeworth.doctor.data import examine_data  # the readers are slow to import

        yield from examine_data(config, study)
