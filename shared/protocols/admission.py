"""Whether a study can be run with this many candidates, and how many rows each of them needs."""

from shared.data.rows import MIN_ROWS
from shared.errors import InputError
from shared.protocols.coalitions import require_runnable
from shared.protocols.regression import Regression
from shared.protocols.task import Kind, Task, kinds_of
from shared.study import Study
from shared.study.disclosure import MAX_GROUP


def rows_needed(study: Study) -> int:
    """Under `epsilon`, a refusal would itself tell of the rows."""
    if study.disclosure.epsilon:
        return 0
    return max(MIN_ROWS, Regression(study).min_rows) if study.rewards else MIN_ROWS


def require_round(study: Study, candidates: int, best: int) -> None:
    if not candidates:
        raise InputError("a round needs at least one candidate.")
    if best > study.disclosure.best_up_to:
        allowed = study.disclosure.best_up_to
        raise InputError(f"the study allows a best set of at most {allowed}. Raise [disclosure] best_up_to to {best}.")
    if best > candidates:
        raise InputError(f"there is no set of {best} among {candidates} candidates.")
    for kind in kinds_of(study, best):
        try:
            if kind != Kind.SCORE and candidates > MAX_GROUP:
                raise ValueError(f"it takes at most {MAX_GROUP} candidates, and there are {candidates}. Name fewer.")
            if kind != Kind.SCORE:
                require_runnable(Task(study, kind, candidates, best if kind == Kind.BEST_SET else 0))
        except ValueError as error:
            raise InputError(f"cannot compute the {kind.replace('_', ' ')}: {error}") from None
