"""The one reader of tables as spreadsheets save them: xlsx, or CSV with any separator."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import charset_normalizer

from smearbox.errors import TranslatableError
from smearbox.tables.workbook import Grid, read_workbook
from smearbox.translations import N_

LARGEST_BYTES = 2 * 2**20
MOST_ROWS = 5000

_UNPACKED_TIMES = 10
_MOST_COLUMNS, _MOST_TITLE_ROWS = 200, 50
# What a spreadsheet writes for "CSV UTF-8", "Unicode text", and plain "CSV" on Windows in our three languages.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"
_END = "\N{SYMBOL FOR END OF MEDIUM}"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_KEPT_AS_TEXT = re.compile(r'="(.*)"')
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_FORMULA_ERROR = re.compile(r"#(N/A|(REF|VALUE|DIV/0|NUM|NULL)!|NAME\?)")
_SCIENTIFIC = re.compile(r"\d{1,3}([.,]\d{1,20})?E[+-]?\d\d?", re.IGNORECASE)
_TOTAL = r"(grand |sub[- ]?|sous[- ])?tota(ls?|ux|is)"
_COUNTED = "(health )?facilities|clinics|boxes|slides|cliniques|formations sanitaires|lames|unidades sanitárias|lâminas"
# The first cell of a row that sums up a table, or comments on it. "Total Care Clinic" is none.
_FOOTER = re.compile(
    rf"{_TOTAL}( (général|geral|number|no|of|des?|{_COUNTED})\b.*|\s*[-\u2013:=(]?\s*\d.*|\s*[:=].*)?"
    rf"|\d+ ({_COUNTED})( in total)?"
    rf"|(number of ({_COUNTED})|count|notes?|notas?|n\.?b\.?|source|fonte|(prepared|printed) (by|on))\s*:.*",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"(?P<whole>[1-9]\d{0,2}(?P<mark>[ .,'])\d{3}(?:(?P=mark)\d{3})*|\d+)(?:[.,](?P<part>\d+))?")


class TableError(TranslatableError):
    """A table cannot be used. The message names the row or the column."""


@dataclass(frozen=True)
class Limits:
    """The most that a table may hold. The defaults are what the box itself can afford."""

    rows: int = MOST_ROWS
    size_bytes: int = LARGEST_BYTES

    def refusal(self) -> TableError:
        return TableError(
            N_("The table is too large. It may have %(rows)d rows, in a file of %(size)d MB."),
            rows=self.rows,
            size=self.size_bytes // 2**20,
        )


@dataclass(frozen=True)
class TableRow:
    """A row's cells by column, as text with no space around it. `number` is the one that the spreadsheet shows."""

    number: int
    cells: Mapping[str, str]
    others: Mapping[str, str] = field(default_factory=dict)
    """The cells of the columns that were not asked for, by heading."""
    disguised: Collection[str] = ()
    """The columns in which the spreadsheet shows something else than it holds."""

    def __getitem__(self, column: str) -> str:
        """The cell's text, which is empty too where the table lacks the column."""
        return self.cells.get(column, "")

    def code(self, column: str) -> str:
        """A cell that is a name even when it is all digits, such as a slide's code or a password."""
        if _ROUNDED.fullmatch(self[column]):
            raise TableError(
                N_("Row %(row)d, %(column)s: the spreadsheet rounded this number. Format it as text, and retype it."),
                row=self.number,
                column=column,
            )
        if column in self.disguised:
            raise TableError(
                N_(
                    "Row %(row)d, %(column)s: the spreadsheet holds this as the date or number %(text)s. "
                    "Format it as text, and retype it."
                ),
                row=self.number,
                column=column,
                text=self[column],
            )
        return re.sub(r"^(\d+)[.,]0$", r"\1", self[column])

    def quantity(self, column: str) -> float | None:
        """A number that nobody gives to three decimals, such as a density: 1,200 and 1.200 and 1 200 are all 1200."""
        if not self[column]:
            return None
        if _SCIENTIFIC.fullmatch(self[column]):
            return float(self[column].replace(",", "."))
        match = _QUANTITY.fullmatch(unicodedata.normalize("NFKC", self[column]))
        if not match or len(match["whole"]) > 20:
            raise TableError(
                N_("Row %(row)d, %(column)s: “%(text)s” is not a number."),
                row=self.number,
                column=column,
                text=self[column],
            )
        return float(re.sub(r"\D", "", match["whole"]) + "." + (match["part"] or "0"))


@dataclass(frozen=True)
class ImportedTable:
    """A table's rows, with the `columns` that were asked for and found, and the headings that were not asked for."""

    rows: Sequence[TableRow]
    columns: Sequence[str]
    other_headings: Sequence[str]


def plain_word(text: str) -> str:
    """Text without its letter case, accents, spaces and punctuation, for comparing what people type."""
    letters = unicodedata.normalize("NFKD", text).casefold().replace("\N{GREEK SMALL LETTER MU}", "u")
    return "".join(filter(str.isalnum, letters))


def read_table(content: bytes, columns: Mapping[str, Collection[str]], *, required: Collection[str]) -> ImportedTable:
    """The rows under the header, but for empty and hidden ones, and totals. `columns` gives each one's other headings.

    The header is the row that has the most of these headings, and all the `required` ones, in any sheet.
    """
    names = {plain_word(heading): column for column, others in columns.items() for heading in (column, *others)}
    return read_named_table(content, lambda row: [_column_of(cell, names) for cell in row], required, Limits())


def read_named_table(
    content: bytes,
    columns_of: Callable[[Sequence[str]], list[str | None]],
    required: Collection[str],
    limits: Limits,
) -> ImportedTable:
    """As `read_table`, where headings follow a rule: `columns_of` names the column under each cell of a header."""
    if len(content) > limits.size_bytes:
        raise limits.refusal()
    split = _sheets if content.startswith((_ZIP, _OLD_EXCEL)) else _splittings
    headers = [
        (columns_of(row), index, grid, rest)
        for grid, rest in split(content, limits)
        for index, row in enumerate(grid.rows[:_MOST_TITLE_ROWS])
    ]
    found, index, grid, rest = max(
        headers,
        key=lambda header: (set(required) <= set(header[0]), len(set(header[0]) - {None})),
        default=([], 0, Grid([]), iter(())),
    )
    if missing := [column for column in required if column not in found]:
        raise TableError(N_("The table has no column headed %(columns)s."), columns=", ".join(missing))
    grid.rows.extend(rest)
    if any(any(row) for row in grid.rows[limits.rows :]):
        raise limits.refusal()
    header, found = grid.rows[index], _without_hidden(found, grid.hidden_columns)
    if twice := [column for column in found if column and found.count(column) > 1]:
        raise TableError(N_("The table has two columns for %(column)s."), column=twice[0])
    rows = [
        _table_row(grid, below, header, found)
        for below in range(index + 1, len(grid.rows))
        if _is_entry(grid, below, header, found)
    ]
    if not (rows := [row for row in rows if any(row.cells.values())]):
        raise TableError(N_("The table has no rows under its header."))
    others = [heading for at, heading in enumerate(header) if heading and not (found[at] or at in grid.hidden_columns)]
    return ImportedTable(rows, [column for column in found if column], others)


def _without_hidden(found: Sequence[str | None], hidden: Collection[int]) -> list[str | None]:
    """A hidden column gives way to a visible one. Alone, it may as well be out of date as be a secret."""
    visible = [None if at in hidden else column for at, column in enumerate(found)]
    if lost := [column for column in found if column and column not in visible]:
        raise TableError(N_("The column %(column)s is hidden. Show it, or delete it."), column=lost[0])
    return visible


def _is_entry(grid: Grid, index: int, header: Sequence[str], columns: Sequence[str | None]) -> bool:
    """Whether a row is on show, and is neither the header again, a section's title nor a total."""
    cells = grid.rows[index]
    if not any(cells) or index in grid.hidden_rows:
        return False
    repeated = all(cell == heading for cell, heading, column in zip(cells, header, columns, strict=False) if column)
    banner = index in grid.banners and sum(bool(header[at]) for at in grid.banners[index] if at < len(header)) > 1
    footer = _FOOTER.fullmatch(next(filter(None, cells))) and not cells[-1].endswith(_END)
    return not ((repeated and len(cells) >= len(header)) or banner or footer)


def _column_of(heading: str, names: Mapping[str, str]) -> str | None:
    """The column that a heading names, with or without a note in brackets after it."""
    return names.get(plain_word(heading)) or names.get(plain_word(re.split(r"[(\[\uff08]", heading)[0]))


def _table_row(grid: Grid, index: int, header: Sequence[str], columns: Sequence[str | None]) -> TableRow:
    number, cells = index + 1, grid.rows[index]
    if cells[-1].endswith(_END):
        raise TableError(N_("Row %(row)d opens a quote, and does not close it."), row=number)
    if any(cells[len(columns) :]):
        raise TableError(
            N_("Row %(row)d has more cells than the header. Put quotes around a cell that holds a comma."), row=number
        )
    row = TableRow(
        number,
        {column: cell for column, cell in zip(columns, cells, strict=False) if column},
        {heading: cell for heading, column, cell in zip(header, columns, cells, strict=False) if not column},
        [column for at, column in enumerate(columns) if column and (index, at) in grid.disguised]
        if grid.disguised
        else (),
    )
    for column, cell in row.cells.items():
        if "#" in cell and _FORMULA_ERROR.fullmatch(cell):
            raise TableError(
                N_("Row %(row)d, %(column)s: its formula gives %(text)s."), row=number, column=column, text=cell
            )
    return row


def _splittings(content: bytes, limits: Limits) -> Iterator[tuple[Grid, Iterator[list[str]]]]:
    """The text's first rows under each separator, and the rest to come. Only the right one gives the header."""
    text = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=100).best()
    if text is None or "\0" in str(text):
        raise _unreadable()
    # A quote that is never closed swallows the rows after it, and this mark with them.
    lines = io.StringIO(f"{text}\n{_END}", newline="").readlines()
    for separator in _SEPARATORS:
        rows = islice(_split(lines, separator), 2 * limits.rows)
        yield Grid(list(islice(rows, _MOST_TITLE_ROWS))), rows


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    try:
        yield from (
            _tidied(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row != [_END]
        )
    except csv.Error as error:
        raise _unreadable() from error


def _sheets(content: bytes, limits: Limits) -> Iterator[tuple[Grid, Iterator[list[str]]]]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _UNPACKED_TIMES * limits.size_bytes:
                raise limits.refusal()
        grids = read_workbook(content, 2 * limits.rows, _MOST_COLUMNS)
    except TableError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise.
        raise _unreadable() from error
    for grid in grids:
        rows = map(_tidied, grid.rows)
        yield replace(grid, rows=list(islice(rows, _MOST_TITLE_ROWS))), rows


def _tidied(row: Sequence[str]) -> list[str]:
    # Most rows are plain, and a large table would spend its time on their cells.
    whole = "".join(row)
    plain = whole.isascii() and whole.isprintable() and '="' not in whole
    return list(map(str.strip if plain else _tidy, row[:_MOST_COLUMNS]))


def _tidy(cell: str) -> str:
    """A cell on one line, and without the ="007" by which an export keeps leading zeros."""
    if not cell.isprintable():
        cell = re.sub(r"[\r\n\t]+", " ", cell).replace("\N{NO-BREAK SPACE}", " ")
    cell = unicodedata.normalize("NFC", cell).strip()
    return match[1] if "=" in cell and (match := _KEPT_AS_TEXT.fullmatch(cell)) else cell


def _unreadable() -> TableError:
    return TableError(N_("This file cannot be read as a table. Save it as .xlsx or as CSV UTF-8, with no password."))
