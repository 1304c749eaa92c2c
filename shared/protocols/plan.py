"""What a study fixes about its secure computation, and whether it can be run."""

from typing import TYPE_CHECKING

from shared.models import model_of
from shared.models.base import Shape
from shared.mpc.scaling import Scaling

if TYPE_CHECKING:
    from shared.study import Study

MAX_ERROR = 1e-3
MAX_SIZE = 900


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
            f"a score could be wrong by {error:.2g} nats, and the limit is {MAX_ERROR}. Lower [limits] max_rows, "
            "bring the priors' deviations nearer to `noise_sd`, or use fewer covariates."
        )
    if not model.has_expected_error and "expected_error" in (*study.disclosure.outputs, study.verdict_output):
        raise ValueError(f"a {study.model.kind} model has no `expected_error`. Use `eig_cate`.")
