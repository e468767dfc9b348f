"""The cells of an xlsx workbook as its user sees them: formatted, merged and hidden."""

import io
import re
import warnings
import zipfile
from dataclasses import dataclass, field
from datetime import date
from typing import IO, Any
from xml.etree.ElementTree import iterparse

_MOST_SHEETS = 20
# These show a number's digits, with at most zeros and thousands marks added.
_PLAIN_FORMAT = re.compile(r"General|@|[#,]*0+(\.0+)?")


@dataclass
class Grid:
    """Cells as text. Rows and columns count from 0.

    `disguised` cells show something else than their text, such as 3-1 for a date. `banners` are rows that hold one
    cell, merged across columns.
    """

    rows: list[list[str]]
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    disguised: set[tuple[int, int]] = field(default_factory=set)
    banners: dict[int, range] = field(default_factory=dict)


def read_workbook(content: bytes, most_rows: int, most_columns: int) -> list[Grid]:
    """Each visible sheet. Raises whatever openpyxl's parsers do."""
    import openpyxl  # It takes a Pi seconds to load, and is seldom needed.

    grids = []
    # It warns of each feature that it would drop on saving.
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(io.BytesIO(content)) as archive:
        # Its other mode knows the layout, but makes an object for each cell of a merged range, however vast.
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        visible: list[Any] = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in visible[:_MOST_SHEETS]:
            grid = Grid([])
            for row, cells in enumerate(sheet.iter_rows(max_row=most_rows, max_col=most_columns)):
                grid.rows.append([""] * len(cells))
                for column, cell in enumerate(cells):
                    if cell.value is not None:
                        grid.rows[row][column] = _text(cell.value, cell.number_format or "General")
                        if _is_disguised(cell.value, cell.number_format or "General"):
                            grid.disguised.add((row, column))
            with archive.open(sheet._worksheet_path) as part:
                _lay_out(grid, part, most_columns)
            grids.append(grid)
    return grids


def _lay_out(grid: Grid, part: IO[bytes], most_columns: int) -> None:
    from openpyxl.utils import range_boundaries

    row, merged = 0, []
    for _, element in iterparse(part):
        tag = element.tag.rpartition("}")[2]
        hidden = element.get("hidden") in ("1", "true") or not float(element.get("ht", element.get("width", 1)))
        if tag == "row":
            row = int(element.get("r", row + 1))
            grid.hidden_rows.update([row - 1] if hidden else [])
        elif tag == "col" and hidden:
            grid.hidden_columns.update(
                range(int(element.attrib["min"]) - 1, min(int(element.attrib["max"]), most_columns))
            )
        elif tag == "mergeCell":
            merged.append(range_boundaries(element.attrib["ref"]))
        element.clear()
    # A row with nothing of its own only makes the one above it taller.
    own = [sum(map(bool, cells)) for cells in grid.rows]
    filled_to: dict[int, int] = {}
    for left, top, right, bottom in sorted(merged):
        if left and top and right and bottom and left <= most_columns and filled_to.get(left, 0) < top <= len(own):
            filled_to[left] = bottom
            if right > left and own[top - 1] == 1 and grid.rows[top - 1][left - 1]:
                grid.banners[top - 1] = range(left - 1, right)
            for below in filter(own.__getitem__, range(top, min(bottom, len(own)))):
                grid.rows[below][left - 1] = grid.rows[top - 1][left - 1]
                if (top - 1, left - 1) in grid.disguised:
                    grid.disguised.add((below, left - 1))


def _text(value: object, number_format: str) -> str:
    """A cell's value as text. A whole number has no decimals, and any number has the zeros that its format shows."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value).removesuffix(" 00:00:00")
    if abs(value) >= 1e15:  # A spreadsheet keeps 15 digits.
        return f"{value:E}"
    if value == int(value):
        return str(int(value)).zfill(len(number_format) if set(number_format) == {"0"} else 0)
    whole, point, decimals = str(value).partition(".")
    if _PLAIN_FORMAT.fullmatch(number_format):
        decimals = decimals.ljust(len(number_format.partition(".")[2]), "0")
    # Three decimals would read as thousands.
    return whole + point + decimals + "0" * (len(decimals) == 3)


def _is_disguised(value: object, number_format: str) -> bool:
    if isinstance(value, date):
        return number_format.replace("\\", "") != "yyyy-mm-dd"
    return not isinstance(value, str) and not _PLAIN_FORMAT.fullmatch(number_format)
