"""Users' text, made to stay text in each format. HTML is left to Jinja's autoescaping."""

import re
from pathlib import Path

import pandas as pd

from bench.core.progress import printable

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # Braced, because `\\` at the end of the row before would take them as its own argument.
    **{character: "{" + character + "}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "·": r"$\cdot$",
    "×": r"$\times$",
    "Σ": r"$\Sigma$",
    "‖": r"$\|$",
    "₂": "$_2$",
}
_INVISIBLE = re.compile(r"[\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# An underscore between two letters or digits is never emphasis, so names like `grad_cam` stay readable.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.|^[-+=]")


def visible(text: object) -> str:
    """For a terminal or XML: on one line, with characters that control or reorder text spelled out."""
    flat = printable(re.sub(r"[\r\n\u2028\u2029]+", " ", str(text)))
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], flat)


def markdown(text: object) -> str:
    return _MARKDOWN.sub(lambda found: "\\" + found[0], visible(text).strip())


def latex(text: object) -> str:
    return visible(text).translate(str.maketrans(_LATEX))


def spreadsheet(text: str) -> str:
    """With an apostrophe before it, if a spreadsheet would run it as a formula. A plain number is left."""
    formula = re.match(r"[\t\r]|\s*[=+\-@]", text) and not re.fullmatch(r"[+-]\d+(\.\d+)?", text)
    return "'" + text if formula else text


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame` with no live formula in its text columns. Numbers stay numbers."""
    safe = frame.copy(deep=False)
    for column in frame.select_dtypes(exclude=["number", "bool", "boolean"]):
        changed = {text: spreadsheet(text) for text in frame[column].unique() if isinstance(text, str)}
        safe[column] = frame[column].map(changed)
    # With this line end the writer quotes a lone carriage return too, which would else begin a new row.
    safe.to_csv(path, index=False, lineterminator="\r\n")
