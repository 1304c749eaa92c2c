"""One JSON object a line, on standard error. Each line about a round carries its id, at every node."""

import json
import logging
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from shared.errors import MergeworthError

log = structlog.get_logger()


def cause(error: BaseException) -> str:
    """Our own errors are written to be logged. Any other may quote a value, so only its type and place are."""
    if isinstance(error, MergeworthError):
        return str(error)
    if isinstance(error, OSError) and error.errno:
        return f"{error.filename or type(error).__name__}: {error.strerror}"
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    return " ".join([type(error).__name__, *places[-4:]])


class _Libraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        place = f"{record.filename}:{record.lineno}"
        log.warning("library warning", library=record.name, cause=cause(error) if error else place)


def _write(logger: Any, level: str, event: EventDict) -> Any:
    with suppress(OSError):  # a full disk must not stop a node from saying no
        sys.stderr.write(json.dumps(event, default=str) + "\n")
        sys.stderr.flush()
    raise structlog.DropEvent


def configure(*observers: Processor) -> None:
    stamps = structlog.processors.add_log_level, structlog.processors.TimeStamper("iso", key="time")
    structlog.configure([structlog.contextvars.merge_contextvars, *stamps, *observers, _write])
    logging.basicConfig(handlers=[_Libraries()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
