"""The exceptions that mean something to the harness."""

from collections.abc import Iterable
from difflib import get_close_matches


class BadInput(Exception):
    """The user's suite, files or arguments are wrong. The message names the file and the cause; exit 2."""


class NotApplicable(Exception):
    """This pair of model, explainer and metric makes no sense. The message is the reason."""


class Undefined(Exception):
    """No value exists for this input. The message is the reason."""


def suggestion(word: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest valid one, in any case of letters."""
    spelled = {other.lower(): other for other in valid}
    nearest = get_close_matches(word.lower(), spelled, n=1, cutoff=0)
    return f"; did you mean {spelled[nearest[0]]!r}?" if nearest else ""
