"""Programs that `scripts/system-packages` installs."""

import os
import shutil

import pytest
from support import MERGEWORTH, ROOT

ENVIRONMENT = os.environ | {"PATH": f"{MERGEWORTH.parent}:{os.environ['PATH']}:{ROOT}/.venv/tools/bin"}


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program, path=ENVIRONMENT["PATH"])]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")
