"""A table is read as the person sees it, or the message names the cause."""

import json
import time

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from judgevet import InputError
from judgevet.batch import read_files
from tests.support import failure, image_bytes, judgevet, read_lines, write, write_lines
from tests.test_readers import as_csv, read
from tests.test_workbooks import save_workbook

FAKE = ("--questions-file", "q.json", "--provider", "judgevet.testing:FakeSystemOnePort", "--output", "out.jsonl")
FORMATS = ["csv", "xlsx", "parquet", "jsonl", "json"]
DELIMITERS = [",", ";", "\t", "|"]

pytestmark = pytest.mark.usefixtures("folder")
reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def save(form, table):
    name = f"in.{form}"
    objects = [dict(zip(table[0], row, strict=False)) for row in table[1:]]
    if form == "xlsx":
        return save_workbook(table)
    if form == "parquet":
        pyarrow.parquet.write_table(pyarrow.table(list(zip(*table[1:], strict=True)), names=table[0]), name)
        return name
    if form == "jsonl":
        return write_lines(name, objects)
    return write(name, objects if form == "json" else as_csv(table, lineterminator="\n"))


def states(path, **options):
    return [state for _, state, _ in read(path, **options)]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    "table",
    [
        [["id", "state", "Comment"], ["1", "CA", "You are a fool"]],
        [["state", "title", "body"], ["open", "Crash", "It crashes on start."], ["closed", "Typo", ""]],
        [["state", "Q7"], ["North Carolina", "Never again, thank you"], ["N.Y.", ""]],
        [["state", "内容"], ["open", "返金してください"]],
        [["state", "Q7"], *[["Waiting for the customer", "I have now waited a month for the refund"]] * 2],
        [["Text", "message"], ["Y", "Stop calling me"], ["N", "Thanks"]],
    ],
)
def test_a_doubtful_default_column_is_asked_about(form, table):
    if form.startswith("json"):
        table = [[name.lower() for name in table[0]], *table[1:]]
    rival = table[0][-1]
    with pytest.raises(InputError, match=f"'{rival}' holds text.*`state_columns`") as refusal:
        read(save(form, table))
    assert table[1][-1] not in str(refusal.value)
    assert states(save(form, table), state_columns=[rival])[0] == table[1][-1]
    assert states(save(form, table), state_columns=table[0][:1])[0] == table[1][0]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    "table",
    [
        [["text", "notes"], ["ok", "Checked by the night shift"], ["Thanks", ""]],
        [["state", "id"], ["hello", "first ticket today"]],
        [["state", "channel", "created"], ["hello", "email", "2024-01-05 10:00"]],
        [["state", "notes"], ["I was charged twice.", "A long note about how this was settled"]],
    ],
)
def test_an_honest_default_column_is_read(form, table):
    assert states(save(form, table)) == [row[0] for row in table[1:]]


def test_every_run_names_its_column():
    write("in.csv", "id,TEXT,Subject\n1,Hello,Hi\n")
    for more in ((), ("--dry-run",)):
        assert "from the column 'TEXT'" in judgevet("batch", "in.csv", *FAKE, *more).stdout
        named = ("--state-column", "subject", "--state-column", "text", "--json")
        summary = json.loads(judgevet("batch", "in.csv", *FAKE, *more, *named).stdout)
        assert summary["state_columns"] == ["Subject", "TEXT"]
    assert "from the column 'state'" in judgevet("batch", "-", *FAKE, stdin='{"state": "x"}').stdout
    issues = '[{"state": "open", "body": "It crashes"}]'
    assert "--state-column" in failure(judgevet("batch", "-", *FAKE, "--json", stdin=issues))["error"]


@pytest.mark.parametrize("delimiter", DELIMITERS)
@pytest.mark.parametrize(
    "content",
    [
        'id~text\n1~"Great product\n2~You are a fool\n3~I ordered the 27"\n',
        'id~text\nt-1~"Great, really\n\nt-2~You fool, you\nt-3~I ordered the 27"\n',
        'text~id\n"Great product~1\nYou are a fool~2\nI ordered the 27"~3\n',
        'name~text~stars\nAnn~"Great~5\nBob Lee~You are a fool~1\nCy~I ordered the 27"~4\n',
        'id~text~note\n1~"Great~\n2~You are a fool\n3~Fine~the 27"\n',
        'id~text\n1~"Great product\n2~"You fool"\n',
    ],
)
def test_stray_quotes_do_not_swallow_rows(delimiter, content):
    with pytest.raises(InputError, match=r"line 2: a quote.*close each quoted cell"):
        read(write("in.csv", content.replace("~", delimiter)))


@pytest.mark.parametrize("delimiter", DELIMITERS)
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "text",
    [
        "Hello\nThanks, Ann",
        "Dear Bob,\nPlease refund me.\nRegards,\nAnn",
        "Total due\n1,000 dollars",
        "Steps:\n1, open it\n2, close it",
        "2024-01-05 10:00:00,123 ERROR a\n2024-01-05 10:00:01,456 INFO b",
        "int a;\n\tint b;",
        "name,age\nAnn,33",
    ],
)
def test_a_real_cell_of_several_lines_is_read(delimiter, order, text):
    table = [row[::order] for row in (["id", "text"], ["t-1", text])]
    assert states(write("in.csv", as_csv(table, delimiter=delimiter))) == [text]


@reusing_the_folder
@given(
    st.lists(
        st.sampled_from(["Guten Tag,", "", "Order 362948.", "It came late, wet, and in 3 parts.", "Ann, Accounts"]),
        min_size=2,
        max_size=5,
    ),
    st.sampled_from(DELIMITERS),
    st.integers(2, 8),
    st.data(),
)
def test_a_letter_in_any_column_of_any_table_is_one_cell(lines, delimiter, width, data):
    column, letter = data.draw(st.integers(0, width - 1)), "\n".join(["Hello,", *lines, "Ticket 12"])
    table = [[f"c{at}" for at in range(width)], *([f"T-{number}"] * width for number in range(2))]
    for row, text in zip(table, ["text", letter, letter], strict=True):
        row[column] = text
    assert states(write("in.csv", as_csv(table, delimiter=delimiter))) == [letter] * 2


def test_a_cell_that_looks_like_rows_is_read_once_its_row_is_quoted():
    assert states(write("in.csv", 'id,text\n"1","Order:\n2,apples"\n')) == ["Order:\n2,apples"]


@reusing_the_folder
@given(
    st.lists(st.from_regex(r"[a-z]{1,8}( [a-z]{1,8}){0,3}", fullmatch=True), min_size=2, max_size=6),
    st.sampled_from(DELIMITERS),
    st.integers(2, 6),
    st.data(),
)
def test_two_stray_quotes_are_found_at_any_width(texts, delimiter, width, data):
    column = data.draw(st.integers(0, width - 1))
    texts = [f'"{texts[0]}', *texts[1:-1], f'{texts[-1]}"']
    table = [[f"c{at}" for at in range(width)], *([str(number)] * width for number in range(len(texts)))]
    for row, text in zip(table, ["text", *texts], strict=True):
        row[column] = text
    with pytest.raises(InputError, match="line 2: a quoted cell runs on"):
        read(write("in.csv", "\n".join(map(delimiter.join, table))))


@pytest.mark.parametrize("delimiter", DELIMITERS)
def test_a_cell_that_starts_with_a_quotation_is_read_as_typed(delimiter):
    content = 'id~text~note\n1~"Express" delivery took a month~"a~""b"""\n2~"Two\nlines"~\n'
    assert states(write("in.csv", content.replace("~", delimiter))) == ['"Express" delivery took a month', "Two\nlines"]


def test_a_quoted_cell_with_undoubled_quotes_is_not_cut_at_its_comma():
    with pytest.raises(InputError, match="line 2: a quote is left open, or is out of place"):
        read(write("in.csv", 'id,text,note\n1,"He said "hi", the fool"\n'))


@pytest.mark.parametrize("again", ["\ufeffid,text", '\ufeff"id","text"', "ID, Text ", "id,text,,", "'id','text'"])
def test_the_header_of_a_joined_file_is_skipped(again):
    assert states(write("in.csv", f"\ufeffid,text\n1,one\n{again}\n2,two\n")) == ["one", "two"]


def test_joined_files_of_one_column_or_of_other_columns():
    assert states(write("in.csv", '\ufefftext\none\n\ufeff"Text"\ntwo\n')) == ["one", "two"]
    with pytest.raises(InputError, match="line 3: a second header"):
        read(write("in.csv", "id,text\n1,one\ntext,id\ntwo,2\n"))


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet"])
def test_an_error_value_spoils_its_row(form):
    errors = ["#N/A", "#REF!", " #DIV/0!", "#SPILL!", "#NV", "#WERT!", "#¡VALOR!", "#ЗНАЧ!", "Err:502", "#######"]
    honest = ["#HELP!", "#1", "N/A", "The total shows #REF!"]
    found = states(save(form, [["text"], *([text] for text in errors + honest)]))
    assert all("spreadsheet's error" in error for error in found[: len(errors)])
    assert found[len(errors) :] == honest


@pytest.mark.parametrize("form", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "above",
    [
        [["who", "Q1"], ["Your name", "Any comments?"], ['{"ImportId":"QID1"}', '{"ImportId":"QID2_TEXT"}']],
        [["who", "Q1"], ['{"ImportId":"QID1"}', "{'ImportId': 'QID2'}"]],
        [["ResponseId", "Q1"], ["Response ID", "Any comments?"]],
        [["StartDate", "Q1", "EndDate"], ["Start Date", "Any comments?", "End Date"]],
        [["V1", "Q1"], ["ResponseID", "Any comments?"]],
        [["Respondent ID", "Q1"], ["", "Open-Ended Response"]],
    ],
)
def test_a_surveys_further_header_rows_are_skipped(form, above):
    table = [*above, ["a", "Too slow"], ["b", "Fine"], *above, ["c", "Good"]]
    assert states(save(form, table), state_columns=["Q1"]) == ["Too slow", "Fine", "Good"]


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_a_footer_is_skipped_but_no_line_that_could_be_a_row(form):
    footer = [[], [], ["Cases by owner"], ["Confidential"], [], ["Generated by Ann, 5 January 2024", ""]]
    table = [["id", "text"], ["1", "one"]]
    assert states(save(form, [*table, *footer, table[0], ["2", "two"], *footer])) == ["one", "two"]
    assert states(save(form, [["id", "day", "text"], ["1", "Mon", "one"], [], ["Tickets:", "700"]])) == ["one"]
    assert states(save(form, [["text"], ["one"], [], ["two"]])) == ["one", "two"]
    assert states(save(form, [["text", "note"], ["one", "x"], [], ["two"]])) == ["one", "two"]
    assert states(save(form, [*table, [], ["", "two"]])) == ["one", "two"]
    assert [id for id, _, _ in read(save(form, [*table, [], ["t-2"]]))] == ["1", "t-2"]
    assert [id for id, _, _ in read(save(form, [*table, [], ["lost text"], ["3", "x"]]))] == ["1", "lost text", "3"]


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet"])
def test_columns_that_share_a_name_are_one_text(form):
    name = save(
        form, [["Comment", "Summary", "Comment", "Comment"], ["one", "Hi", "two", "three"], ["", "Ho", "b", ""]]
    )
    assert states(name, state_columns=["comment"]) == ["one\n\ntwo\n\nthree", "b"]
    assert states(name, state_columns=["Summary", "Comment"])[1] == {"Summary": "Ho", "Comment": "b"}


def test_columns_that_share_a_name_survive_an_export():
    write("in.csv", "Comment,Comment,Comment\none,two,three\n")
    judgevet("batch", "in.csv", *FAKE, "--state-column", "Comment", "--export", "out.csv")
    assert states("out.csv", state_columns=["Comment"]) == ["one\n\ntwo\n\nthree"]


@pytest.mark.parametrize("form", ["jsonl", "parquet", "csv"])
def test_a_list_of_labels_is_its_one_label_or_none(form):
    name = save(form, [["text", "label"], ["a", ["high"]], ["b", []]])
    assert [expected for _, _, expected in read(name, labels={"risk": "label"})] == [{"risk": "high"}, None]
    with pytest.raises(InputError, match="the question 'risk'"):
        read(save(form, [["text", "label"], ["a", ["high", "low"]]]), labels={"risk": "label"})


def test_a_nul_in_a_pasted_log_is_read():
    log = "boot\0 failed"
    assert states(write("in.csv", f"text\n{log}\n")) == states(write("in.jsonl", f'{{"state": "{log}"}}')) == [log]
    assert states(write("in.json", f'[{{"state": "{log}"}}]')) == states(save("parquet", [["text"], [log]])) == [log]
    assert [row.state for row in read_files(write("log.txt", log))] == [log]


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("text\nhello\n".encode("utf-16-le"), None),
        ("text\nhello\n".encode("utf-16-be"), None),
        (("text\n" + "Достопримечательности понравились\n" * 9).encode("utf-16-le"), None),
        (image_bytes(), "koi8-r"),
    ],
    ids=["little-endian", "big-endian", "cyrillic", "image"],
)
def test_what_is_not_text_is_still_refused(folder, content, encoding):
    (folder / "in.csv").write_bytes(content)
    with pytest.raises(InputError, match="not text, or is UTF-16"):
        read("in.csv", encoding=encoding)


def test_an_unused_parquet_column_does_no_harm():
    moment = pyarrow.array([1_700_000_000_123_456_789], pyarrow.timestamp("ns"))
    columns = {
        "text": ["Hello"],
        "blob": [b"\xff\xd8"],
        "image": [{"bytes": b"\xff\xd8"}],
        "at": moment,
        "event": pyarrow.StructArray.from_arrays([moment], ["at"]),
        "took": pyarrow.array([1], pyarrow.duration("ns")),
        "never": pyarrow.array([2**62], pyarrow.timestamp("us")),
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), "in.parquet")
    assert states("in.parquet") == ["Hello"]
    shown = "2023-11-14 22:13:20.123456"
    assert states("in.parquet", state_columns=["at", "event"]) == [{"at": shown, "event": {"at": shown}}]
    assert "'blob' holds binary data" in states("in.parquet", state_columns=["blob"])[0]


def test_a_folder_of_parquet_parts_is_one_table(folder):
    table = pyarrow.table({"id": ["a", "b", "c"], "text": ["one", "two", "three"], "risk": ["high", "low", None]})
    pyarrow.parquet.write_to_dataset(table, "parts", partition_cols=["risk"])
    write("parts/_SUCCESS", "")
    write("parts/risk=low/.part.crc", "x")
    next(folder.glob("parts/risk=high/*")).rename("parts/risk=high/000000_0")
    assert judgevet("batch", "parts", *FAKE, "--label", "clear=nope").returncode == 1
    assert judgevet("batch", "parts", *FAKE).returncode == 0
    assert sorted(record["id"] for record in read_lines("out.jsonl")) == ["a", "b", "c"]
    rows = sorted(read("parts", labels={"risk": "risk"}))
    assert rows == [("a", "one", {"risk": "high"}), ("b", "two", {"risk": "low"}), ("c", "three", None)]
    write("parts/more.csv", "text\nfour\n")
    with pytest.raises(InputError, match=r"more\.csv is a link, or no Parquet part"):
        read("parts")


@pytest.mark.parametrize("name", ["c{}", "same", "expected.other{}", ""])
def test_time_is_linear_in_the_columns(name):
    write("in.csv", as_csv([["text", *map(name.format, range(48_000))], ["x", *["1"] * 48_000]]))
    started = time.process_time()
    assert states("in.csv") == ["x"]
    assert time.process_time() - started < 10
