"""The one reader of label tables and split files, as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from bench.core.errors import BadInput

from .problems import refuse

IMAGE_COLUMNS = ("image", "image_id", "image_name", "filename", "file", "path", "image_path", "id")
MAX_TABLE_BYTES = 200 * 2**20
_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 50


def heading(name: str) -> str:
    """A column's name without what people vary: letter case, padding and the marks between words."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pd.DataFrame
    """Text without padding, never NaN, under the header as written. The index is the line in the file."""

    def find(self, *names: str) -> pd.Series | None:
        """The column with the first of these names that the table has."""
        headings = [heading(name) for name in self.cells.columns]
        for name in map(heading, names):
            if headings.count(name) > 1:
                raise BadInput(f"{self.path}: more than one column is called {name!r}")
            if name in headings:
                return self.cells.iloc[:, headings.index(name)]
        return None

    def column(self, *names: str) -> pd.Series:
        found = self.find(*names)
        if found is None:
            raise BadInput(
                f"{self.path}: no column is called {names[0]!r}; it has {list(self.cells.columns)}"
            )
        return found

    def one_hot(self, besides: Sequence[object] = ()) -> pd.Series | None:
        """Each row's label: the column of 0s and 1s that holds its 1. None without two such columns."""
        others = self.cells.loc[:, ~self.cells.columns.isin([*besides, ""])]
        flags = others.apply(_flags)
        numeric = (flags.notna().mean() > 0.5).to_numpy()
        others, flags = others.loc[:, numeric], flags.loc[:, numeric]
        if flags.shape[1] < 2:
            return None
        refuse(
            f"{self.path}:{flags.index[row]}: {flags.columns[at]} is {others.iat[row, at]!r}, not 0 or 1"
            for row, at in np.argwhere(flags.isna())
        )
        ones = flags.sum(axis="columns")
        refuse(
            f"{self.path}:{line}: one of {', '.join(flags.columns)} should be 1, but {count:.0f} are"
            for line, count in ones[ones != 1].items()
        )
        return pd.Series(flags.columns[np.argmax(flags.to_numpy(), axis=1)], index=flags.index)


def _flags(cells: pd.Series) -> pd.Series:
    """0 or 1, however a spreadsheet wrote it, and otherwise NaN."""
    text = cells.str.lower().str.replace(",", ".").replace({"true": "1", "false": "0", "": "0"})
    return pd.to_numeric(text, errors="coerce").map({0: 0, 1: 1})


def read_table(path: Path, key: Sequence[str] = IMAGE_COLUMNS) -> Table:
    """Read the table whose header is the first row of several cells that has one of the names in `key`."""
    text = _text(path)
    header_line, delimiter = _header(path, text, key)
    rows = {line: cells for line, cells in _rows(path, text, delimiter) if line >= header_line and any(cells)}
    header = rows.pop(header_line)
    # Tables that were joined end to end repeat their header.
    rows = {line: cells for line, cells in rows.items() if cells != header}
    if not rows:
        raise BadInput(f"{path}: there are no rows below the header")
    width = len(header)
    refuse(
        f"{path}:{line}: {len(cells)} cells under {width} headings; quote any cell that holds {delimiter!r}"
        for line, cells in rows.items()
        if any(cells[width:])
    )
    refuse(
        f"{path}:{line}: a cell that ends here holds other rows; is a quotation mark left open?"
        for line, cells in rows.items()
        if "\n" in "".join(cells)
        and any(cell.partition("\n")[2].count(delimiter) >= width - 1 for cell in cells)
    )
    even = [(cells + [""] * width)[:width] if len(cells) != width else cells for cells in rows.values()]
    return Table(path, pd.DataFrame(even, index=list(rows), columns=header, dtype=object))


def _text(path: Path) -> str:
    if not path.is_file():
        raise BadInput(f"{path}: no such file")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise BadInput(f"{path}: the limit for a table is {MAX_TABLE_BYTES >> 20} MB")
    try:
        return unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise BadInput(f'{path}:{line}: this is not UTF-8 text; save the table as "CSV UTF-8"') from None


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, list(map(str.strip, cells))
    except csv.Error as error:
        raise BadInput(f"{path}:{reader.line_num}: {error}; is a quotation mark left open?") from None


def _header(path: Path, text: str, key: Sequence[str]) -> tuple[int, str]:
    """The header's line, and the delimiter that makes it one."""
    wanted = set(map(heading, key))
    candidates = [
        (line, delimiter)
        for delimiter in _DELIMITERS
        for line, cells in islice(_rows(path, text[:100_000], delimiter), _ROWS_ABOVE_HEADER)
        if sum(map(bool, cells)) > 1 and wanted & set(map(heading, cells))
    ]
    if not candidates:
        raise BadInput(
            f"{path}: found no header with a column called {key[0]!r} and another beside it, "
            "separated by commas, semicolons or tabs"
        )
    return min(candidates)
