"""What a column's name suggests about it, for the commands that work without a study."""

import re

TREATMENTS = ("treatment", "treat", "treated", "trt", "arm", "t", "intervention", "group")
OUTCOMES = ("outcome", "y", "response")

_IDENTIFIER = re.compile(
    r"\b((\w|uu)?id|identifier|(pat|patient|subj|usubj|subject|record|case)(id|no|nr)|mrn|ssn|nhs|initials"
    r"|(first|last|sur|row)?names?|address|phone|email|zip|postcode|dob|date|unnamed|comments?|notes?)\b"
    r"|^(patient|subject|record)( (no|nr|number))?$"
)


def words_of(name: str) -> list[str]:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).lower().split()


def names_an_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.search(" ".join(re.sub(r"\d+$", "", word) for word in words_of(name))))
