"""Where a file may be written, and writing it whole or not at all, for its owner alone unless it is public."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from shared.errors import InputError


def require_writable(path: Path, suffixes: Sequence[str], hint: str = "") -> None:
    """Call this before the work, so that nobody waits, or spends a budget, for a refusal."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: not an ordinary file. Name a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder does not exist. Create it first.")
    if path.suffix.lower() not in suffixes:
        endings = ", ".join(filter(None, suffixes))
        raise InputError(f"{path}: cannot write this format. The name must end in {endings}. {hint}".rstrip())
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise InputError(f"{path}: you may not write in this folder. Choose another.")


def write_atomically(path: Path, content: bytes, mode: int = 0o600) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(path)
