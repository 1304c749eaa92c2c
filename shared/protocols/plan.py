"""What a study fixes about its secure computation, and whether it can be run."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from shared.models import model_of
from shared.models.base import Shape
from shared.mpc.scaling import LN2, LOG_BITS, Scaling, ceil_log2

if TYPE_CHECKING:
    from shared.study import Study

MAX_ERROR = 1e-3
MAX_SIZE = 900


@dataclass(frozen=True)
class Grid:
    """A shared gain counts in `unit`s of nats, and is rounded to a `step` of `2^bits` of them."""

    unit: float
    bits: int

    @staticmethod
    def of(study: "Study", shape: Shape) -> "Grid":
        unit = LN2 / 2 / shape.draws / 2**LOG_BITS  # half of a sum, over the draws, of logarithms to base 2
        return Grid(unit, -ceil_log2(unit / study.disclosure.resolution))

    @property
    def step(self) -> float:
        return self.unit * 2**self.bits

    def in_units(self, nats: float) -> int:
        return round(nats / self.unit)

    def in_nats(self, steps: int) -> float:
        return round(float(steps) * self.step, 10)


def scaling_of(study: "Study", shape: Shape, sites: int = 2) -> Scaling:
    """For the sum of the host's matrix and those of `sites - 1` candidates."""
    return Scaling(sites * study.max_rows * shape.row_norm + shape.size * shape.ceiling, shape.floor)


def require_feasible(study: "Study", sites: int = 2) -> None:
    model = model_of(study)
    if model.shape.size > MAX_SIZE:
        raise ValueError(
            f"the model has {model.shape.size} parameters, and the limit is {MAX_SIZE}. "
            "Use fewer covariates or levels, or a smaller model."
        )
    if (error := scaling_of(study, model.shape, sites).worst_error(model.shape.size)) > MAX_ERROR:
        raise ValueError(
            f"a score could be wrong by {error:.3g} nats, and the limit is {MAX_ERROR}. Lower [limits] max_rows, use "
            "fewer covariates or `terms`, or bring a polynomial's prior deviations nearer to `noise_sd`."
        )
    if not model.has_expected_error and "expected_error" in (*study.disclosure.outputs, study.verdict_output):
        raise ValueError(f"a {study.model.kind} model has no `expected_error`. Use `eig_cate`.")
