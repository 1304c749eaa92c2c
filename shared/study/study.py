"""The study file as a whole."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, SerializeAsAny, field_validator, model_validator

from shared.documents import Document, Section, digest
from shared.models import KINDS, model_class
from shared.models.base import ModelSettings
from shared.models.polynomial import PolynomialSettings
from shared.study.columns import Covariate, Domain, Outcome, Text, Treatment, fold_name
from shared.study.disclosure import Disclosure, Output, Rewards, Verdict

Table = dict[str, Any]


class Limits(Section):
    max_rows: Annotated[int, Field(ge=10, le=10**12)] = 1_000_000
    coalitions: Annotated[int, Field(ge=1, le=2048)] = 400
    """The budget of coalitions to value, beyond which the best set and the Shapley values are approximate."""
    estimator: Literal["learned", "sampled"] = "learned"
    """How Shapley values are estimated from that budget."""


class Study(Document):
    """Columns, model and outputs. A `Study` that exists can be computed, to within 1e-3 nats."""

    name: Text
    treatment: Treatment
    outcome: Outcome
    covariates: Annotated[tuple[Covariate, ...], Field(max_length=500)] = ()
    include: Annotated[tuple[Domain, ...], Field(max_length=100)] = ()
    model: SerializeAsAny[ModelSettings] = PolynomialSettings()
    disclosure: Disclosure = Disclosure()
    limits: Limits = Limits()
    verdict: Verdict | None = None
    rewards: Rewards | None = None

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            name: str,
            treatment: Treatment | Table,
            outcome: Outcome | Table,
            covariates: Sequence[Covariate | Table] = ...,
            include: Sequence[Domain | Table] = ...,
            model: ModelSettings | Table = ...,
            disclosure: Disclosure | Table = ...,
            limits: Limits | Table = ...,
            verdict: Verdict | Table | None = ...,
            rewards: Rewards | Table | None = ...,
        ) -> None:
            """Each table has the keys that it has in a study file."""

    @field_validator("model", mode="before")
    @classmethod
    def _settings_of_kind(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        kind = str(table.get("kind", "polynomial"))
        settings = model_class(kind).Settings
        if unknown := [key for key in table if key not in settings.model_fields]:
            for other in KINDS:
                if theirs := [repr(key) for key in unknown if key in model_class(other).Settings.model_fields]:
                    raise ValueError(f'remove {", ".join(theirs)}, which kind = "{other}" takes and "{kind}" does not.')
        return settings.model_validate(table)

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        seen = set()
        for column in (self.treatment.column, self.outcome.column, *(c.column for c in self.covariates)):
            if fold_name(column) in seen:
                raise ValueError(f"column {column!r} is used twice among the treatment, outcome and covariates.")
            seen.add(fold_name(column))
        return self

    @model_validator(mode="after")
    def _check_disclosure(self) -> Self:
        if self.disclosure.reveal == "verdict" and not self.verdict:
            raise ValueError('reveal = "verdict" needs a [verdict] table that says what would be worth it.')
        if self.verdict and self.disclosure.epsilon and self.verdict_output not in self.disclosure.outputs:
            raise ValueError(f"under `epsilon` the verdict is read from {self.verdict_output!r}, which is no output.")
        if self.rewards and not self.outcome.bounds:
            raise ValueError("[rewards] needs `range` on the outcome.")
        if self.rewards and (self.disclosure != Disclosure() or self.verdict):
            raise ValueError("a [rewards] study opens no scores, so it takes no [disclosure] or [verdict].")
        return self

    @model_validator(mode="after")
    def _check_feasible(self) -> Self:
        from shared.protocols.plan import require_feasible  # the plan is itself a function of a Study

        require_feasible(self)
        return self

    @property
    def max_rows(self) -> int:
        return self.limits.max_rows

    @property
    def verdict_output(self) -> Output:
        """The output that the verdict is about. A gain is the first one listed."""
        if self.verdict and self.verdict.min_error_fall:
            return "expected_error"
        return next((output for output in self.disclosure.outputs if output in ("eig_cate", "eig")), "eig_cate")

    @property
    def fingerprint(self) -> str:
        """SHA-256 of what the study means. Layout, comments and defaults that are spelled out do not count."""
        return digest(self.to_table())

    @property
    def view(self) -> str:
        """A digest of all that a candidate's summary depends on. Studies that differ in nothing else share one."""
        reading = {"treatment", "covariates", "include", *(["outcome", "rewards"] if self.rewards else [])}
        table = self.to_table()
        basis = {key: value for key, value in table.get("model", {}).items() if not key.endswith("_sd")}
        public = {"model": basis, "max_rows": self.max_rows, "private": self.disclosure.epsilon is not None}
        return digest({key: table.get(key) for key in reading} | public)
