"""Data frames in, and records out as a frame."""

import asyncio
import csv
import subprocess
import sys

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

from judgevet import NoulAnswer, parse_questions
from judgevet.answers import choice_answer, score_answer
from judgevet.batch import Export, async_run_batch, checked_rows, plan_batch, read_rows, replay, run_batch, to_frame
from judgevet.errors import InputError
from judgevet.policy import NoulRule, Policy
from judgevet.testing import FakeSystemOnePort
from tests.support import ROOT, write

QUESTIONS = parse_questions((ROOT / "examples/questions.json").read_text())
POLICY = Policy([NoulRule("billing", minimum=0.8)])
TABLE = """id,text,count,day,expected.billing,expected.team,expected.tone
1,Charged twice,3,2024-03-05,true,payments,2
2,"{""note"": 1}",,,false,,
,,,,,,
4,,5,2024-03-07,,other,0
"""


def arrow(path):
    return pyarrow.csv.read_csv(path)


FORMS = {
    "pandas": pd.read_csv,
    "nullable": lambda path: pd.read_csv(path, dtype_backend="numpy_nullable", parse_dates=["day"]),
    "arrow-backed": lambda path: pd.read_csv(path, dtype_backend="pyarrow"),
    "categories": lambda path: pd.read_csv(path).astype("category"),
    "indexed": lambda path: pd.read_csv(path, index_col="id"),
    "polars": lambda path: pl.read_csv(path, try_parse_dates=True),
    "lazy": pl.scan_csv,
    "narwhals": lambda path: nw.from_native(pl.read_csv(path)),
    "arrow": arrow,
    "batch": lambda path: arrow(path).to_batches()[0],
    "reader": lambda path: arrow(path).to_reader(),
    "to_dict": lambda path: pd.read_csv(path, parse_dates=["day"]).to_dict("records"),
    "to_dicts": lambda path: pl.read_csv(path).to_dicts(),
    "to_pylist": lambda path: arrow(path).to_pylist(),
}


def seen(rows):
    return [(row.id, row.state, row.expected, row.kind) for row in checked_rows(rows, QUESTIONS)]


@pytest.mark.parametrize("load", FORMS.values(), ids=FORMS)
def test_a_frame_reads_as_its_csv(folder, load):
    write("t.csv", TABLE)
    assert seen(load("t.csv")) == seen(read_rows("t.csv"))
    assert seen(load("t.csv"))[0] == ("1", "Charged twice", {"billing": True, "team": "payments", "tone": 2}, None)
    options = {"state_columns": ["text", "count", "day"], "id_column": "id", "labels": {"team": "expected.team"}}
    assert seen(read_rows(load("t.csv"), **options)) == seen(read_rows("t.csv", **options))


@pytest.mark.parametrize("series", [pd.Series, pl.Series, pa.array, lambda texts: pa.chunked_array([texts])])
def test_a_series_is_a_column_of_states(series):
    assert seen(series(["a", None, "b"])) == [(1, "a", None, None), (2, "", None, "input"), (3, "b", None, None)]


def test_a_series_of_rows_is_rows():
    assert seen(pd.Series([{"id": 7, "state": "a"}])) == [(7, "a", None, None)]


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.table])
def test_nested_values_and_short_floats(convert):
    frame = pd.DataFrame({"tags": [np.array([1, 2]), None], "price": np.array([0.1, np.nan], "float32"), "n": [1, 2]})
    rows = read_rows(convert(frame), state_columns=["tags", "price"])
    assert [row.state for row in rows] == [{"tags": [1, 2], "price": "0.1"}, ""]


def test_numpy_scalars_and_binary_data():
    rows = [{"id": np.int64(7), "text": "a", "expected.billing": np.True_}, {"id": pd.NA, "text": b"\xff", "x": 1}]
    assert seen(rows) == [("7", "a", {"billing": True}, None), (2, "", None, "input")]


def test_odd_column_names():
    frame = pd.DataFrame([["a", "b", "c"]], columns=["note", "note", 0])
    assert seen(read_rows(frame, state_columns=["note"], id_column="0")) == [("c", "a\n\nb", None, None)]
    table = pa.table([["a"], ["b"]], names=["note", "note"])
    assert seen(read_rows(table, state_columns=["note"])) == [(1, "a\n\nb", None, None)]
    levels = pd.DataFrame({("text", ""): ["a"], ("expected", "billing"): [1]})
    assert seen(levels) == [(1, "a", {"billing": True}, None)]


def test_a_doubtful_or_missing_state_column_is_refused():
    frame = pd.DataFrame({"state": ["CA", "NY"], "body": ["My parcel is late", "I was charged twice"]})
    for rows in (frame, frame.to_dict("records")):
        with pytest.raises(InputError, match="'body' holds text"):
            seen(rows)
    assert [row.state for row in read_rows(frame, state_columns=["state"])] == ["CA", "NY"]
    with pytest.raises(InputError, match="no column 'state'"):
        seen(frame[["body"]])


def test_rows_in_their_own_form_keep_their_types_and_load_no_library():
    rows = [{"id": 7, "state": "[1]", "source": "mail"}, "b"]
    assert seen(rows) == [(7, "[1]", None, None), (2, "b", None, None)]
    code = "import sys, judgevet.batch as b; list(b.checked_rows([{'text': 'a'}], {})); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"narwhals", "pandas", "numpy"}.isdisjoint(loaded)


def test_a_frame_works_wherever_rows_do(folder):
    path = ROOT / "examples/tickets.csv"
    frame = pl.read_csv(path)
    run_batch(read_rows(path), QUESTIONS, FakeSystemOnePort(), output="r.jsonl")
    assert plan_batch(frame, QUESTIONS, output="r.jsonl").reused == len(frame)
    assert asyncio.run(async_run_batch(frame, QUESTIONS, FakeSystemOnePort(), output="r.jsonl")).asked == 0
    assert replay("r.jsonl", POLICY, rows=frame).rows == len(frame)


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_records_come_back_as_a_frame(folder, backend):
    answers = {
        "billing": NoulAnswer(0.9),
        "team": choice_answer({"payments": 0.75, "delivery": 0.25, "technical": 0, "other": 0}),
        "tone": score_answer(QUESTIONS["tone"].criteria, [0, 0.25, 0.75]),
    }
    write("t.csv", TABLE)
    provider = FakeSystemOnePort(answers=answers)
    run_batch(pd.read_csv("t.csv"), QUESTIONS, provider, output="r.jsonl", policy=POLICY, exports=[Export("r.csv")])
    frame = nw.from_native(to_frame("r.jsonl", backend=backend))
    columns = frame.to_arrow().to_pydict()
    assert columns["id"] == [1, 2, 4]
    assert columns["judgevet_result"] == ["pass", "pass", "error"]
    assert columns["judgevet_error"] == [None, None, "row 4: the state is empty; there is nothing to judge"]
    assert columns["answer.billing"] == [True, True, None]
    assert columns["answer.tone"] == [1.75, 1.75, None]
    assert columns["probability.team"] == columns["probability.tone.2"] == [0.75, 0.75, None]
    assert columns["probability.team.other"] == [0, 0, None]
    assert (columns["expected.billing"], columns["expected.tone"]) == ([True, False, None], [2, None, 0])
    types = [frame.schema[name] for name in ("answer.billing", "answer.team", "probability.team.other", "id")]
    assert types == [nw.Boolean, nw.String, nw.Float64, nw.Int64]
    exported = next(csv.reader((folder / "r.csv").read_text("utf-8-sig").splitlines()))
    assert [name for name in columns if name not in exported and name.count(".") < 2] == ["judgevet_error"]


def test_a_frame_under_another_policy_or_none(folder):
    provider = FakeSystemOnePort(answers={"billing": NoulAnswer(0.5)})
    run_batch([{"id": "007", "state": "a"}], QUESTIONS, provider, output="r.jsonl")
    assert to_frame("r.jsonl").iloc[0, :2].tolist() == ["007", "answered"]
    assert to_frame("r.jsonl", POLICY).iloc[0, :2].tolist() == ["007", "fail"]
    with pytest.raises(InputError, match="pandas, polars, pyarrow"):
        to_frame("r.jsonl", backend="excel")
