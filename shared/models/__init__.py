"""Bayesian models of a treatment's effect. Each is one file here, named for its `kind`, that defines `MODEL`."""

from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from shared.documents import suggest
from shared.models.base import Model

if TYPE_CHECKING:
    from shared.study import Study

KINDS = tuple(module.name for module in iter_modules(__path__) if module.name not in ("base", "features"))


def model_class(kind: str) -> type[Model]:
    if kind not in KINDS:
        raise ValueError(f"`kind` must be one of {', '.join(KINDS)}.{suggest(kind, KINDS)}")
    return import_module(f"{__name__}.{kind}").MODEL


def model_of(study: "Study") -> Model:
    return model_class(study.model.kind)(study)
