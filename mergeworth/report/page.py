"""The report as one HTML file, and its heart as a notebook's output."""

from datetime import date
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from mergeworth import plain_words
from mergeworth.report import chart, exhibits, wording
from mergeworth.report.answer import Answer
from mergeworth.report.destination import OPENING

if TYPE_CHECKING:
    from mergeworth.result import Result

_TEMPLATES = Environment(
    loader=PackageLoader("mergeworth.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"exhibits": exhibits, "words": wording, "WIDE": chart.WIDE, "NARROW": chart.NARROW}


def page(result: "Result", note: str = "") -> str:
    described = plain_words.describe(result.study)
    return OPENING + _render("page.html", result, note=note, described=described, today=date.today())


def notebook_output(result: "Result") -> str:
    return _render("notebook.html", result)


def _render(template: str, result: "Result", **more: object) -> str:
    answer = Answer(result.study, result.to_dict())
    return _TEMPLATES.get_template(template).render(
        answer=answer, study=result.study, result=answer.document, simulated=result.simulated, **more
    )
