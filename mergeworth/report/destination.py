"""Where a report may be written. It replaces an earlier report and nothing else, so no input can be lost."""

import os
from pathlib import Path

from shared.errors import InputError

OPENING = "<!DOCTYPE html>\n<!-- A Mergeworth report -->\n"


def require_destination(path: Path) -> None:
    """Call this before the round, so that nobody waits, or spends a budget, for a refusal."""
    if path.exists():
        if not path.is_file():
            raise InputError(f"{path}: not an ordinary file. Name a file for the report, such as report.html.")
        with path.open("rb") as file:
            if file.read(len(OPENING)) not in (OPENING.encode(), b""):
                raise InputError(f"{path}: this file is not an earlier report, and would be lost. Choose another name.")
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report is a web page, so end its name in .html. A browser can print it to PDF.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder does not exist. Create it first.")
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise InputError(f"{path}: you may not write in this folder. Choose another.")
