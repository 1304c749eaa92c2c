"""Every disclosure goes through this file. All else that a site receives is uniformly masked."""

from functools import reduce

import numpy as np

from shared.mpc.party import Party
from shared.mpc.ring import Ring


def reveal(party: Party, share: Ring) -> Ring | None:
    """Open a value to the host alone. A fresh sharing of zero leaves nothing in the shares but their sum."""
    share = share + party.material.derived(share.shape, lambda: np.zeros_like(share))
    others = party.send_to_host(share)
    return reduce(np.add, others, share) if party.is_host else None


def reveal_to_mediator(party: Party, share: Ring) -> Ring:
    """What a site sends the coordinator in a rewards study. The coordinator knows every dealt mask, so the
    sites first add a sharing of zero of their own."""
    return party.rerandomise(share)
