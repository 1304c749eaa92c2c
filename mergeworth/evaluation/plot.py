"""The frame of every experiment's plot."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = (".png", ".svg", ".pdf")


@contextmanager
def figure(path: Path, title: str, panels: int = 1) -> Iterator[list["Axes"]]:
    """Panels side by side, saved to `path` when the block ends. It needs no display."""
    from matplotlib.figure import Figure

    canvas = Figure(figsize=(2 + 4.5 * panels, 4.2), layout="constrained")
    canvas.suptitle(title, parse_math=False)
    axes = list(canvas.subplots(1, panels, squeeze=False)[0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    yield axes
    canvas.savefig(path, dpi=150)
