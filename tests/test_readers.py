"""Files as people, Windows and spreadsheets save them."""

import csv
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from judgevet import InputError, parse_questions
from judgevet.batch import checked_rows, read_rows
from tests.support import QUESTIONS, write, write_lines

TYPED = parse_questions(json.dumps(QUESTIONS))
TABLE = [["id", "text", "ok"], ["007", 'Grüße, "Jo"; bye\nline two', "yes"], ["8", "NA", "no"]]
CLEAN = [("007", TABLE[1][1], {"clear": True}), ("8", "NA", {"clear": False})]


def read(path, questions=TYPED, **options):
    return [
        (row.id, row.error or row.state, row.expected) for row in checked_rows(read_rows(path, **options), questions)
    ]


def as_csv(table=TABLE, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(table)
    return text.getvalue()


SAVED = {
    "plain": as_csv(lineterminator="\n").encode(),
    "excel": as_csv().encode("utf-8-sig"),
    "unicode text": as_csv(delimiter="\t").encode("utf-16"),
    "semicolons": as_csv(delimiter=";").encode(),
    "old mac": as_csv(lineterminator="\r", quoting=csv.QUOTE_ALL).encode(),
    "sep line": ("sep=;\r\n" + as_csv(delimiter=";")).encode(),
    "title": as_csv([["Ticket export, January", "", ""], [], *TABLE]).encode(),
    "empty rows": as_csv([TABLE[0], [], TABLE[1], ["", " ", ""], TABLE[2], []]).encode(),
    "header case": as_csv([[" ID", "Text ", "OK"], *TABLE[1:]]).encode(),
    "empty columns": as_csv([["", *row, "", ""] for row in TABLE]).encode(),
    "joined": as_csv([*TABLE[:2], TABLE[0], TABLE[2]]).encode(),
    "typed labels": as_csv([TABLE[0], [*TABLE[1][:2], " TRUE"], [*TABLE[2][:2], "0.0"]]).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_a_table_reads_the_same(folder, form):
    (folder / "in.csv").write_bytes(SAVED[form])
    assert read("in.csv", labels={"clear": "ok"}) == CLEAN


def test_workbooks_and_parquet_read_the_same(folder):
    book = openpyxl.Workbook()
    book.active.append(["Notes on another sheet"])
    sheet = book.create_sheet("Data")
    for row in (["A title"], [], TABLE[0], [7, TABLE[1][1], True], [], [8.0, "NA", 0]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save("in.xlsx")
    columns = {"id": ["007", "8"], "text": [TABLE[1][1], "NA"], "ok": [1.0, 0.0]}
    pyarrow.parquet.write_table(pyarrow.table(columns), "in.parquet")
    assert read("in.xlsx", labels={"clear": "ok"}) == read("in.parquet", labels={"clear": "ok"}) == CLEAN
    book.copy_worksheet(sheet)
    book.save("in.xlsx")
    with pytest.raises(InputError, match="`sheet`"):
        read("in.xlsx")
    assert read("in.xlsx", labels={"clear": "ok"}, sheet="data") == CLEAN


def test_json_is_read_as_lines_as_an_array_and_by_column(folder):
    objects = [{"id": id, "state": state, "expected": expected} for id, state, expected in CLEAN]
    (folder / "in.jsonl").write_bytes("\r\n\r\n".join(map(json.dumps, objects)).encode("utf-16"))
    assert read("in.jsonl") == read(write("in.json", json.dumps(objects, indent=1))) == CLEAN
    write_lines("flat.jsonl", [dict(zip(TABLE[0], row, strict=True)) for row in TABLE[1:]])
    assert read("flat.jsonl", state_columns=["text"], labels={"clear": "ok"}) == CLEAN


def test_a_structured_state_keeps_its_digits_and_repeated_keys(folder):
    write("in.jsonl", '{"state": {"price": 19.90}}\n{"state": {"a": 1, "a": 2}}\n')
    assert [str(state) for _, state, _ in read("in.jsonl")] == ["{'price': 19.90}", '{"a": 1, "a": 2}']


def test_a_label_column_names_its_question_in_any_case(folder):
    assert read(write("in.csv", "TEXT,EXPECTED.RISK\nx,LOW\n")) == [(1, "x", {"risk": "low"})]


def test_several_state_columns_make_an_object(folder):
    write("in.csv", "subject,body,state\nHi,There,open\n")
    assert read("in.csv", state_columns=["body", "subject"]) == [(1, {"body": "There", "subject": "Hi"}, None)]


@pytest.mark.parametrize(
    ("name", "content", "options", "says"),
    [
        ("in.csv", b"id,body\n1,x\n", {}, "no column 'state'.*'body'.*`state_columns`"),
        ("in.csv", b"id,text\n1,x\n", {"labels": {"clear": "label"}}, "no column 'label'"),
        ("in.csv", b"id,Tetx\n1,x\n", {"state_columns": ["text"]}, "did you mean 'Tetx'"),
        ("in.csv", b"id,channel,body\n1,mail,x\n2,text,y\n3,mail,z\n", {}, "no column 'state'"),
        ("in.csv", b"id,note\n1,fine\n2,text\n3,more\n", {"state_columns": ["text"]}, "no column 'text'"),
        ("in.csv", b"Some Name,card 4111 1111\n", {}, "no column 'state'. Name"),
        ("in.tsv", b'id\ttext\n1\t"Great\n2\tswallowed\n3\t15"\n', {}, "line 2: a quoted cell runs on"),
        ("in.csv", b"text,state\nx,open\n", {}, "both 'state' and 'text'"),
        ("in.csv", b"text,text\nx,y\n", {}, "2 columns are called"),
        ("in.csv", b'id,text\n1,fine\n2,"open\n3,swallowed\n', {}, "line 3.*close each quoted cell"),
        ("in.csv", "text\nGrüße\n".encode("cp1252"), {}, "`encoding`"),
        ("in.csv", b"text,expected.quality\nx,4\n", {}, "line 2.*position from 0 to 3"),
        ("in.csv", b"text,expected.risk\nx,lwo\n", {}, "did you mean 'low'"),
        ("in.jsonl", b'{"state": "x"}\n', {"labels": {"clear": "label"}}, "no row has the field 'label'"),
        ("in.md", b"A document\nof prose\n", {}, "`read_files`"),
        ("in.xlsx", b"id,text\n", {}, "cannot be read as an xlsx"),
        ("in.parquet", b"id,text\n", {}, "cannot be read as a Parquet"),
    ],
)
def test_what_is_ambiguous_or_wrong_names_its_cause(folder, name, content, options, says):
    (folder / name).write_bytes(content)
    with pytest.raises(InputError, match=says):
        read(name, **options)


def test_a_missing_cell_or_an_uncalculated_formula_spoils_its_row(folder):
    book = openpyxl.Workbook()
    for row in (["subject", "body"], ["Hi", '=CONCAT("a", "b")'], ["Hi", "#NAME?"], ["Blank body"]):
        book.active.append(row)
    book.active["B4"].number_format = "0.0"
    book.save("in.xlsx")
    files = [
        "in.xlsx",
        write("in.csv", "subject,body\nHi\nHi,\n"),
        write("in.jsonl", '{"subject": "Hi"}\n{"subject": "Hi", "body": ""}\n'),
    ]
    for name in files:
        *spoilt, last = [state for _, state, _ in read(name, state_columns=["subject", "body"])]
        assert (last["body"], {"'body' is missing" in error for error in spoilt}) == ("", {True})


def test_a_row_that_reads_like_a_lone_header_is_kept(folder):
    assert [state for _, state, _ in read(write("in.csv", "text\ntext\n"))] == ["text"]


def test_an_unquoted_delimiter_spoils_its_row_instead_of_cutting_it(folder):
    assert "more cells than the header" in read(write("in.csv", "id,text\n1,safe, but not this part\n"))[0][1]


@pytest.mark.parametrize(
    ("levels", "typed", "position"),
    [("abc", "2", 2), ("abc", " B ", 1), ("abc", 2.0, 2), ("abc", "1,0", 1), ("123", "1", 0), ("123", 1, 1)],
)
def test_a_level_is_its_text_or_its_position(levels, typed, position):
    questions = parse_questions(json.dumps({"q": {"type": "score", "criteria": list(levels)}}))
    assert next(checked_rows([{"state": "x", "expected": {"q": typed}}], questions)).expected == {"q": position}


def test_labels_that_differ_only_in_case_are_not_guessed():
    questions = parse_questions('{"q": {"type": "choice", "criteria": {"US": null, "us": null}}}')
    with pytest.raises(InputError, match="does not fit"):
        next(checked_rows([{"state": "x", "expected": {"q": "Us"}}], questions))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text('ab ,;|"\r\né\u2028', min_size=1).filter(str.strip), min_size=1), st.sampled_from(",;\t"))
def test_any_text_survives_any_delimiter(folder, texts, delimiter):
    (folder / "in.csv").write_bytes(as_csv([["id", "text"], *enumerate(texts)], delimiter=delimiter).encode())
    assert [state for _, state, _ in read("in.csv")] == texts
