"""Training on objects and long texts, and the report on the labels."""

import csv
import json
import random
from pathlib import Path

import pytest

from judgevet import JudgevetError
from judgevet.local import LocalProvider, train
from tests.local.rows import BLAME, COMPLAINTS, PRAISE, QUESTIONS, tickets
from tests.support import failure, judgevet, write, write_lines

DESK = {"desk": QUESTIONS["desk"]}


def issues(count, seed):
    """Only the title tells the desk. The log is far longer, and is full of other desks' complaints."""
    chance = random.Random(seed)
    noise = [*f"{PRAISE} {BLAME}".split(), *(each for desk in COMPLAINTS.values() for each in desk)]
    for desk in chance.choices(list(COMPLAINTS), k=count):
        log = ", ".join(chance.choices(noise, k=110))
        state = {"log": log, "meta": {"title": chance.choice(COMPLAINTS[desk]), "plan": chance.choice("xyz")}}
        yield {"state": state, "expected": {"desk": desk}}


@pytest.fixture(scope="module")
def by_field(tmp_path_factory):
    return train(issues(90, 0), DESK, tmp_path_factory.mktemp("fields") / "model", holdout=0, fast=True)


def test_a_title_counts_beside_a_long_log_of_which_only_the_start_is_embedded(by_field):
    fields = [(field.keys, field.windows) for field in by_field.fields]
    assert fields == [(("log",), 1), (("meta.title",), None), (("meta.plan",), None)]
    fresh = list(issues(30, 1))
    replies = LocalProvider(by_field.output).system_one_batch([row["state"] for row in fresh], DESK)
    right = [reply.answers["desk"].choice == row["expected"]["desk"] for reply, row in zip(replies, fresh, strict=True)]
    assert sum(right) >= 27


def test_order_and_case_of_keys_do_not_count_and_no_member_is_dropped(by_field):
    model, [row] = LocalProvider(by_field.output), issues(1, 1)
    log, meta = row["state"].values()
    shuffled = {"Meta": {"Plan": meta["plan"], "Title": meta["title"]}, "LOG": log}
    states = [row["state"], shuffled, {**row["state"], "note": "my parcel is lost"}, "Simmer the lentils."]
    plain, reordered, extended, other = (reply.answers["desk"] for reply in model.system_one_batch(states, DESK))
    assert reordered.probabilities == pytest.approx(plain.probabilities, abs=1e-5)
    assert extended.probabilities != pytest.approx(plain.probabilities, abs=1e-7)
    assert other.cannot_tell == "unfamiliar"


def test_one_row_that_is_too_long_is_reported_and_left_out(folder):
    rows = [*tickets(20), {"state": "x" * 600_000, "expected": {"desk": "A"}}]
    files = (write_lines("rows.jsonl", rows), "--questions-file", write("desk.json", DESK))
    done = judgevet("train", *files, "--output=model", "--fast", "--holdout=0")
    assert "on 20 rows" in done.stdout
    assert "Left out rows.jsonl, line 21: the state is over" in done.stdout
    with pytest.raises(JudgevetError, match="1 of 3 rows fail"):
        train(rows[-3:], DESK, "other")


def read_table(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_table(path, lines, delimiter=","):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(lines[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(lines)


@pytest.mark.parametrize("form", ["table", "lines"])
def test_wrong_labels_come_first_in_a_file_that_is_corrected_and_read_back(folder, form):
    rows = [{"state": row["state"], "expected": {"desk": row["expected"]["desk"]}} for row in tickets()]
    rows.append({"state": "=1+1 is unlabelled", "expected": {}})
    truth = [row["expected"].get("desk", "") for row in rows]
    for row in rows[:6]:
        row["expected"]["desk"] = {"A": "B", "B": "C", "C": "A"}[row["expected"]["desk"]]
    options = ["--questions-file", write("desk.json", DESK), "--output=model", "--fast", "--json"]
    source, column = write_lines("rows.jsonl", rows), "expected.desk"
    if form == "table":
        write_table(source := "rows.csv", [{"text": row["state"], "team": row["expected"].get("desk")} for row in rows])
        options, column = [*options, "--label=desk=team"], "team"
    first = json.loads(judgevet("train", source, *options, "--check-labels=check.csv").stdout)
    report, lines = first["questions"]["desk"], read_table("check.csv")
    held_out = [line for line in lines if line["judgevet_result"] == "held out"]
    flipped = set(range(1, 7)) - {int(line["id"]) for line in held_out}
    assert {int(line["id"]) for line in lines[: len(flipped)]} == flipped
    assert {row["id"] for row in report["most_doubtful"]} <= flipped
    assert 0 < report["likely_wrong"] <= sum(pair["rows"] for pair in report["confused"]) == len(flipped)
    assert sum(label["examples"] for label in report["by_label"]) == first["trained"]
    assert (len(lines), len(held_out), {line["answer.desk"] for line in held_out}) == (145, first["held_out"], {""})
    assert "'=1+1 is unlabelled" in lines[-1].values()

    for line in lines:
        line[column] = truth[int(line["id"]) - 1]
    write_table("check.csv", lines, ";")
    corrected = Path("check.csv").read_bytes()
    assert "has been edited" in failure(judgevet("train", source, *options, "--check-labels=check.csv"))["error"]
    assert Path("check.csv").read_bytes() == corrected
    second = json.loads(judgevet("train", "check.csv", *options).stdout)
    assert (second["questions"]["desk"]["accuracy"], second["held_out"], second["unlabelled"]) == (1, len(held_out), 1)
