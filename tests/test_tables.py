import csv
import io
import zipfile
from datetime import date, time

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smearbox.tables import LARGEST_BYTES, MOST_ROWS, TableError, TableRow, read_table

COLUMNS = {"code": ("slide code",), "clinic": (), "density": ("parasites/uL",)}
ROWS = [["code", "clinic", "density"], ["007", "São João, Nº 2", "1200"], ["B;2", 'Hôpital "Saint-Éloi"', ""]]
CELLS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


def read(content):
    return read_table(content, COLUMNS, required=("code",))


def as_csv(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_any_csv_gives_the_same_cells(encoding, delimiter):
    untidy = [
        ["Slides; all, of 2026"],
        [],
        [" Slide Code", "CLINIC", "Parasites/µL (thick)", "Note"],
        ROWS[1],
        [""] * 4,
    ]
    table = read(as_csv([*untidy, ROWS[2]], encoding, delimiter=delimiter))
    assert [(row.number, row.cells) for row in table.rows] == [(4, CELLS[0]), (6, CELLS[1])]
    assert (table.columns, table.other_headings) == (ROWS[0], ["Note"])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.from_regex(r"[A-ZÉa-z][a-zéèçãõôíº'#$%0-9-]{0,12}", fullmatch=True), min_size=1, max_size=4),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_accents_come_through_every_encoding(names, encoding):
    table = read(as_csv([["code", "clinic"], *enumerate(names)], encoding))
    assert [row["clinic"] for row in table.rows] == names


def test_a_workbook_gives_what_its_cells_show():
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in (["Panel"], [], [None, *ROWS[0]], [None, 7, 12345678.0, 1.125], [None, 1234567890123456789]):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    first, second = read(saved(book)).rows
    assert (first.number, first.code("code"), first["clinic"], first.quantity("density")) == (
        4,
        "007",
        "12345678",
        1.125,
    )
    with pytest.raises(TableError, match="Row 5, code: the spreadsheet rounded"):
        second.code("code")


def test_a_code_survives_the_spreadsheet():
    assert [row.code("code") for row in read(b'code\n="007"\n12.0\n1.10\n').rows] == ["007", "12", "1.10"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,200", 1200),
        ("1.200", 1200),
        ("1\u202f200", 1200),
        ("1.200,5", 1200.5),
        ("80.0", 80),
        ("1.200E+03", 1200),
        ("1,2e3", 1200),
        ("0,500", 0.5),
        ("", None),
    ],
)
def test_quantities(text, value):
    assert TableRow(2, {"density": text}).quantity("density") == value


@pytest.mark.parametrize("text", ["-5", "nan", "many", "1,20,0", "9" * 400])
def test_what_is_no_quantity_is_named(text):
    with pytest.raises(TableError, match="Row 2, density"):
        TableRow(2, {"density": text}).quantity("density")


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("content.xml", content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(b"", "no column headed code", id="empty"),
        pytest.param(b"clinic\nA\n", "no column headed code", id="no column"),
        pytest.param(b"code\n\n", "no rows", id="header only"),
        pytest.param(b"code,Slide code\n1,2\n", "two columns for code", id="twice"),
        pytest.param(b"code,clinic\n1,Gulu, North\n", "Row 2 has more cells", id="bare comma"),
        pytest.param(b'code,clinic\n1,"Gulu\n2,Lira\n', "Row 2 opens a quote", id="open quote"),
        pytest.param(b"code\n#REF!\n", "formula gives #REF!", id="formula"),
        pytest.param(b"code\n" + b"1\n" * MOST_ROWS, "too large", id="rows"),
        pytest.param(b" " * (LARGEST_BYTES + 1), "too large", id="bytes"),
        pytest.param(zipped(bytes(2**25)), "too large", id="unpacked"),
        pytest.param(zipped(b"<table/>"), "Save it as .xlsx", id="no workbook"),
        pytest.param(b"\x89PNG\r\n\x1a\n\0\0", "Save it as .xlsx", id="picture"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(content, cause):
    with pytest.raises(TableError, match=cause):
        read(content)


def workbook(rows, merged=(), hidden_rows=(), hidden_columns=(), formats=()):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in rows:
        sheet.append(row)
    for cells in merged:
        sheet.merged_cells.add(cells)
    for row in hidden_rows:
        sheet.row_dimensions[row].hidden = True
    for column in hidden_columns:
        sheet.column_dimensions[column].hidden = True
    for cell, number_format in dict(formats).items():
        sheet[cell].number_format = number_format
    return saved(book)


def values(content):
    return [list(row.cells.values()) for row in read(content).rows]


def test_a_value_merged_down_is_in_each_row_even_if_the_first_is_filtered_out():
    rows = [ROWS[0], ["A", "Gulu", 80], ["B"], ["C", None, 5], [], ["D", "Lira"]]
    content = workbook(rows, merged=["B2:B5", "C2:C3", "A4:A5"], hidden_rows=[2])
    assert values(content) == [["B", "Gulu", "80"], ["C", "Gulu", "5"], ["D", "Lira", ""]]


def test_cells_merged_across_are_titles_or_wide_cells():
    rows = [["code", None, "Known"], [None, None, "clinic", "density"], ["North"], ["A", None, "Gulu", 80], ["B"]]
    content = workbook(rows, merged=["A1:B2", "C1:D1", "A3:D3", "A4:B4", "A5:B5"])
    assert values(content) == [["A", "Gulu", "80"], ["B", "", ""]]


def test_a_hidden_column_gives_way_to_a_visible_one_and_alone_is_named():
    assert values(workbook([["code", "clinic", "clinic"], ["A", "Old", "New"]], hidden_columns="B")) == [["A", "New"]]
    with pytest.raises(TableError, match="column clinic is hidden"):
        read(workbook(ROWS, hidden_columns="B"))


@pytest.mark.parametrize(
    ("value", "shown_as"),
    [(date(2026, 3, 1), "m-d"), (date(2026, 3, 1), "d-mmm"), (time(3, 1), "h:mm"), (0.5, "# ?/?"), (7, '"S"000')],
)
def test_a_code_that_became_a_date_or_a_number_is_named(value, shown_as):
    (row,) = read(workbook([["code"], [value]], formats={"A2": shown_as})).rows
    with pytest.raises(TableError, match="Row 2, code: the spreadsheet holds this as"):
        row.code("code")


def test_a_code_keeps_the_decimals_that_it_shows_and_a_density_takes_any_format():
    (row,) = read(workbook([ROWS[0], [3.1, "", 1200]], formats={"A2": "0.00", "C2": '0" /uL"'})).rows
    assert (row.code("code"), row.quantity("density")) == ("3.10", 1200)


@pytest.mark.parametrize(
    "footer",
    [
        "Total: 3 facilities",
        "TOTAL",
        "Grand total",
        "Total général",
        "Total clinics = 3",
        "3 facilities",
        "Source: MoH",
    ],
)
def test_a_total_is_no_row(footer):
    assert values(as_csv([["code"], ["Total Care Clinic"], [footer]])) == [["Total Care Clinic"]]
