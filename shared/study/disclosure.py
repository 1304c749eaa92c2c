"""The parts of a study that say what is opened, and to whom."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from shared.documents import Section

Output = Literal["eig_cate", "eig", "expected_error", "shapley"]

MAX_GROUP = 32
"""The most candidates in one joint computation, in which every site works on every matrix."""


class Disclosure(Section):
    outputs: Annotated[tuple[Output, ...], Field(min_length=1)] = ("eig_cate", "eig")
    resolution: Annotated[float, Field(ge=1e-8, le=10)] = 1e-3
    reveal: Literal["scores", "ranking", "verdict"] = "scores"
    best_up_to: Annotated[int, Field(ge=0, le=MAX_GROUP)] = 0
    epsilon: Annotated[float, Field(ge=1e-3, le=1000)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.outputs)) < len(self.outputs):
            raise ValueError("an output is listed twice.")
        if self.reveal != "scores" and ("shapley" in self.outputs or self.best_up_to):
            raise ValueError(f'`shapley` and `best_up_to` open values that reveal = "{self.reveal}" hides. Drop one.')
        if self.epsilon is not None:
            unproved = [repr(output) for output in self.outputs if output not in ("eig", "eig_cate")]
            unproved += ["`best_up_to`"] * bool(self.best_up_to)
            unproved += [f'reveal = "{self.reveal}"'] * (self.reveal != "scores")
            if unproved:
                raise ValueError(f"no sensitivity is proved for {unproved[0]}, so it cannot go with `epsilon`.")
        return self


class Verdict(Section):
    """What would make a merge worth it: a gain in nats, or a fall in the expected error."""

    min_gain: Annotated[float, Field(gt=0, le=1e4)] | None = None
    min_error_fall: Annotated[float, Field(gt=0, lt=1)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.min_gain is None) == (self.min_error_fall is None):
            raise ValueError("give either `min_gain` or `min_error_fall`.")
        return self


class Rewards(Section):
    """Present only in a study whose sites let the coordinator see every coalition's estimate."""

    mediator: Literal["coordinator"]
