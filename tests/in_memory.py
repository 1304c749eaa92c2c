"""Sessions in one process: the real protocol code, the real dealer, and queues in place of gRPC."""

import asyncio
from dataclasses import dataclass, field

import numpy as np

from shared.mpc.dealing import DealerMaterial, SiteMaterial, Stream, fresh_seed
from shared.mpc.party import DEALER, Party
from shared.mpc.runner import run
from shared.protocols.session import PROTOCOLS
from shared.protocols.task import Holding


@dataclass
class Transcript:
    """`received[rank]` is every message that a site got from another, and `results[rank]` what it returned."""

    received: list
    corrections: bytearray = field(default_factory=bytearray)
    results: list = field(default_factory=list)

    @property
    def sizes(self):
        return [[len(message) for message in site] for site in self.received], len(self.corrections)


class QueueLink:
    def __init__(self, inbox, outbox, record):
        self.inbox, self.send, self.record = inbox, outbox.put, record

    async def receive(self, size):
        message = await self.inbox.get()
        assert len(message) == size
        self.record.append(message)
        return message


def run_parties(protocol, sites=2):
    """Run `protocol(party)` at each site and at the dealer."""
    transcript, seeds = Transcript([[] for _ in range(sites)]), [fresh_seed() for _ in range(sites)]

    async def session():
        corrections, links = asyncio.Queue(), [[] for _ in range(sites)]
        for rank in range(1, sites):
            up, down = asyncio.Queue(1), asyncio.Queue(1)
            links[0].append(QueueLink(up, down, transcript.received[0]))
            links[rank].append(QueueLink(down, up, transcript.received[rank]))

        async def send(batch):
            transcript.corrections += batch
            await corrections.put(batch)

        def rehearse():
            protocol(Party(DEALER, sites, dealer))
            dealer.flush()

        def site(rank):
            material = SiteMaterial(seeds[rank], corrections.get if rank == sites - 1 else None)
            return run(lambda: protocol(Party(rank, sites, material, links[rank])), heavy=False)

        dealer = DealerMaterial(seeds, send)
        await run(rehearse, heavy=False)
        transcript.results = await asyncio.gather(*map(site, range(sites)))

    asyncio.run(session())
    return transcript


def run_task(task, host, candidates):
    """`host` is a Fit or a Holding, and `candidates` their summaries. `results[0]` is the host's Outcome."""
    holdings = [host if isinstance(host, Holding) else Holding(fit=host), *(Holding(summary=s) for s in candidates)]
    holdings.append(Holding())  # the dealer's rank is -1
    return run_parties(lambda party: PROTOCOLS[task.kind](party, task, holdings[party.rank]), 1 + len(candidates))


def compute(function, *secrets, sites=2):
    """Share some ring arrays, apply `function(party, *shares)`, and put its result together."""
    shared = []
    for secret in secrets:
        shares = Stream(fresh_seed()).take((sites + 1, *secret.shape))
        shares[0] = secret - shares[1:sites].sum(0)
        shared.append(shares)
    results = run_parties(lambda party: function(party, *(shares[party.rank] for shares in shared)), sites).results
    return np.sum(results, axis=0)
