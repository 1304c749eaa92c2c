"""Runs a command from a cold start, and measures it."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

MERGEWORTH = Path(sys.executable).with_name("mergeworth")

# A child's peak counts its parent's memory at the fork, so a small process stands between.
_BETWEEN = """
import resource, subprocess, sys, time
began = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(code)
"""


class Cost(NamedTuple):
    seconds: float
    cpu: float
    """Of the command and all that it started."""
    mib: float
    """The peak of the largest of those processes."""


def cold(folder, *command):
    run = subprocess.run([sys.executable, "-S", "-c", _BETWEEN, *command], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return Cost(*map(float, run.stdout.split()))
