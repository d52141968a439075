"""What a person sees in a workbook: formats, merged cells and formulas."""

import datetime
import zipfile
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from judgevet import InputError
from tests.test_readers import read

pytestmark = pytest.mark.usefixtures("folder")
MOMENT = datetime.datetime(2024, 3, 5, 14, 7, 9)
ACCOUNTING = r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)'


def save_workbook(table, merges=(), number_format=None):
    book = openpyxl.Workbook()
    for row in table:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    if number_format:
        book.active["A2"].number_format = number_format
    book.save("in.xlsx")
    return "in.xlsx"


def rewrite(name, old, new):
    with zipfile.ZipFile(name) as archive:
        parts = {part: archive.read(part) for part in archive.namelist()}
    assert any(old in content for content in parts.values())
    with zipfile.ZipFile(name, "w") as archive:
        for part, content in parts.items():
            archive.writestr(part, content.replace(old, new))


def shown(value, number_format):
    return read(save_workbook([["text"], [value]], number_format=number_format))[0][1]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.15, "0%", "15%"),
        (-0.12345, "0.00%", "-12.35%"),
        (2.5, "0", "3"),
        (-0.001, "0.0", "0.0"),
        (0.5, "#.##", ".5"),
        (1234567.891, "#,##0.00", "1,234,567.89"),
        (-1234.5, '"$"#,##0.00', "-$1,234.50"),
        (1234.5, r"#,##0.00\ [$€-407]", "1,234.50 €"),
        (-1234.5, "#,##0_);[Red](#,##0)", "(1,235)"),
        (-1234.5, ACCOUNTING, "$(1,234.50)"),
        (0, ACCOUNTING, "$-"),
        (1250000, '0.0,,"M"', "1.3M"),
        (12345, "0.00E+00", "1.23E+04"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (17, '"T-"0000', "T-0017"),
        (3, 'General" kg"', "3 kg"),
        (1.5, "# ?/?", "1.5"),
        (0.1 + 0.2, "General", "0.3"),
        (True, "General", "TRUE"),
        ("boot_x0000_ failed", "General", "boot\0 failed"),
        (MOMENT, "dd/mm/yyyy", "05/03/2024"),
        (MOMENT, r"[$-409]dddd\,\ mmmm\ d\,\ yyyy;@", "Tuesday, March 5, 2024"),
        (MOMENT, "d-mmm-yy h:mm AM/PM", "5-Mar-24 2:07 PM"),
        (MOMENT, "DD.MM.YYYY HH:MM:SS", "05.03.2024 14:07:09"),
        (MOMENT.date(), "mm-dd-yy", "2024-03-05"),
        (datetime.time(0, 7, 9, 500_000), "mm:ss.0", "07:09.5"),
        (datetime.timedelta(hours=30, minutes=5), "[h]:mm:ss", "30:05:00"),
    ],
)
def test_a_cell_is_read_under_its_number_format(value, number_format, text):
    assert shown(value, number_format) == text


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(st.integers(-(10**14), 10**14))
def test_money_is_shown_to_the_cent(cents):
    assert shown(cents / 100, "#,##0.00") == f"{Decimal(cents) / 100:,.2f}"


def test_a_merged_cell_is_in_every_row_and_column_that_it_covers():
    table = [["Export"], ["id", "subject", "text"], [1, "Hi", "Tall"], [2, "Ho"], [3, "Block"], [4], [], ["The end"]]
    name = save_workbook(table, ["A1:C1", "C3:C4", "B5:C6", "A8:C8"])
    assert [(id, state) for id, state, _ in read(name)] == [
        ("1", "Tall"),
        ("2", "Tall"),
        ("3", "Block"),
        ("4", "Block"),
    ]


def test_cells_that_are_merged_for_the_layout_count_once():
    table = [["id", "text"], [], [1, "Wide and tall"], [], [2, "Left", "Right"]]
    name = save_workbook(table, ["A1:A2", "B1:C2", "A3:A4", "B3:C4"])
    assert read(name) == [("1", "Wide and tall", None), ("2", "Left\n\nRight", None)]


def test_a_formula_that_was_never_calculated_says_to_save_the_file():
    name = save_workbook([["text"], ["=1-1"], [0]])
    rewrite(name, b"</f><v />", b"</f><v>0</v>")  # as XlsxWriter stores it
    error, zero = [state for _, state, _ in read(name)]
    assert ("row 2" in error, "open the file in a spreadsheet program and save it" in error, zero) == (True, True, "0")
    rewrite(name, b' fullCalcOnLoad="1"', b"")  # as a spreadsheet program saves it
    assert [state for _, state, _ in read(name)] == ["0", "0"]


@pytest.mark.parametrize("column", ["id", "expected.clear"])
def test_so_does_one_for_an_id_or_a_label(column):
    with pytest.raises(InputError, match=r"row 2: an id or a label.*save it"):
        read(save_workbook([["text", column], ["Hello", "=1=1"]]))
