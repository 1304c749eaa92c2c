"""Where a report may be written. It replaces an earlier report and nothing else, so no input can be lost."""

from pathlib import Path

from shared.errors import InputError
from shared.files import require_writable

OPENING = "<!DOCTYPE html>\n<!-- A Mergeworth report -->\n"


def require_destination(path: Path) -> None:
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(OPENING)) not in (OPENING.encode(), b""):
                raise InputError(f"{path}: this file is not an earlier report, and would be lost. Choose another name.")
    require_writable(path, (".html", ".htm"), "A browser can print it to PDF.")
