"""What a check finds. A check returns a sentence when all is well, and raises a `Trouble` when it is not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from shared import logs
from shared.errors import MergeworthError

Status = Literal["ok", "warning", "failed"]


class Trouble(Exception):
    def __init__(self, cause: str, detail: str, cure: str = "", status: Status = "failed") -> None:
        self.cause, self.detail, self.cure, self.status = cause, detail, cure, status


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    detail: str
    cause: str | None = None
    """A few fixed words, such as "name lookup", for scripts to match."""
    cure: str | None = None


def examine(subject: str, check: Callable[..., str], *arguments: Any) -> Finding:
    try:
        return Finding(subject, "ok", check(*arguments))
    except Trouble as trouble:
        return Finding(subject, trouble.status, trouble.detail, trouble.cause, trouble.cure or None)
    except (MergeworthError, OSError) as error:  # these name their own cure
        return Finding(subject, "failed", logs.cause(error), subject.split()[0])


def quoted(text: str) -> str:
    """Another machine's words, made safe for a terminal."""
    return repr(text[:120])
