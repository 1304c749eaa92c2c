"""Find out which hospital is worth merging data with, without anybody showing their data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mergeworth.client import Client, Round
    from mergeworth.result import Result
    from mergeworth.simulation.simulate import simulate
    from shared.data.source import Source
    from shared.errors import InputError, LinkError, MergeworthError, RoundError
    from shared.study import Study

__all__ = [
    "Client",
    "InputError",
    "LinkError",
    "MergeworthError",
    "Result",
    "Round",
    "RoundError",
    "Source",
    "Study",
    "simulate",
]

_HOMES = {
    "Client": "mergeworth.client",
    "Round": "mergeworth.client",
    "Result": "mergeworth.result",
    "simulate": "mergeworth.simulation.simulate",
    "Source": "shared.data.source",
    "Study": "shared.study",
}


def __getattr__(name: str) -> Any:
    """Each name is imported on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'mergeworth' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "shared.errors")), name)


def __dir__() -> list[str]:
    return __all__
