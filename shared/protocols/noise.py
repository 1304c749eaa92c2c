"""Differentially private scores: their sensitivity, its proof, and the noise that a candidate adds.

Claim. Let `A ⪰ floor·I` be any matrix of the host's, and let every row `v` of `Φ` have `‖v‖² ≤ R`. Adding,
removing or replacing one of the candidate's rows moves `eig`, and `eig_cate`, by at most `½·ln(1 + R/floor)`.

Proof. Let `M = A + G` without that row, so `M ⪰ floor·I`. By the matrix determinant lemma, the row raises
`eig` by `a = ½·ln(1 + vᵀM⁻¹v)`, and `0 ≤ a ≤ ½·ln(1 + R/floor)`. It raises the nuisance block's term by
`b = ½·ln(1 + vₙᵀMₙ⁻¹vₙ) ≥ 0`. Now `vᵀM⁻¹v` is the maximum of `2uᵀv − uᵀMu` over all `u`, and `vₙᵀMₙ⁻¹vₙ` is
its maximum over the `u` that vanish outside the block. So `b ≤ a`, and `eig_cate` rises by `a − b`, in [0, a].
Any two rows thus leave a score in one interval of that length, which covers replacement. A mean over draws
obeys the same bound. ∎

The computed score is off by at most the plan's worst error, and rounding moves it by half a step, for each of
the two tables. Discrete Laplace noise of that sensitivity over `ε`, in whole steps, gives pure `ε`-differential
privacy. The outputs split `ε` evenly.

It assumes:
- The host follows the protocol. It may craft `A` (and a forest's trees), within the study's bounds.
- The arithmetic keeps to the plan's worst error, which is a measured bound and not a proved one.
- A patient has one row, and both tables are ones that the site's reader accepts.
- The host cannot time the draw. It is made before the session's first message, and varies by microseconds.

Nothing else that a candidate sends may depend on its rows. So under `epsilon` it never answers
`too_few_rows`, and it takes each new table as it comes: the ten-row rule would let one patient decide
whether nine others count. Every opening draws fresh noise, since noise that was kept would be read off by
one round whose true score is zero.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from shared.models import model_of
from shared.models.base import Shape
from shared.protocols.plan import Grid, scaling_of

if TYPE_CHECKING:
    from shared.study import Study

COVERAGE = 0.95


def sensitivity(shape: Shape) -> float:
    """The claim's bound, in nats."""
    return math.log1p(shape.row_norm / shape.floor) / 2


def noise_scale(study: "Study") -> float:
    """The scale of each output's noise, in steps of the grid."""
    assert study.disclosure.epsilon
    shape = model_of(study).shape
    nats = sensitivity(shape) + 2 * scaling_of(study, shape).worst_error(shape.size)
    steps = math.ceil(nats / Grid.of(study, shape).step) + 1
    return steps * len(study.disclosure.outputs) / study.disclosure.epsilon


def sampler(study: "Study") -> Callable[[list[int]], list[int]]:
    """Adds fresh, exact discrete Laplace noise to each of some numbers of steps."""
    return laplace(noise_scale(study))


def laplace(scale: float) -> Callable[[list[int]], list[int]]:
    from opendp import domains, measurements, metrics, mod  # 50 MB, which only a private study should cost

    mod.enable_features("contrib")
    space = domains.vector_domain(domains.atom_domain(T="i64")), metrics.l1_distance(T="i64")
    return measurements.make_laplace(*space, scale=scale)


def margin(study: "Study") -> float:
    """The noise stays within this many nats with probability `COVERAGE`."""
    return (1 - noise_scale(study) * math.log(1 - COVERAGE)) * Grid.of(study, model_of(study).shape).step


def margin_of_difference(study: "Study") -> float:
    """The same for the gap between two scores: `(1 + z/2)·e⁻ᶻ = 0.05` at `z = 4.113` scales."""
    return (2 + 4.113 * noise_scale(study)) * Grid.of(study, model_of(study).shape).step
