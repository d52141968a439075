"""`label` from Python and by spreadsheet."""

import csv
import json
import random
import shutil
import sqlite3
import tomllib
from pathlib import Path

import pytest

from judgevet import JudgevetError, open_gate
from judgevet.batch import read_rows
from judgevet.labelling import Labelling
from tests.labelling.rows import QUESTIONS, THREE, aisle_of, label_until, lists
from tests.support import NOUL, ROOT, failure, judgevet, write, write_lines

ROWS = lists(700)


def labelling(rows=ROWS, questions=QUESTIONS, **options):
    return Labelling(rows, questions, "gate", **{"max_error": 0.1, **options})


def test_it_teaches_then_checks_on_unseen_rows_with_no_suggestion_and_leaves_a_certified_gate(folder):
    with labelling() as work:
        taught = label_until(work, "check").labelled
        assert not Path("gate").exists()
        assert [task.suggestions for task in work.next(5)] == [{}] * 5
        done = label_until(work, "done")
        assert (work.next(), done.gate, done.pass_share >= done.aim, done.labelled < 150) == ([], "gate", True, True)
        with pytest.raises(JudgevetError, match="behind the certificate"):
            work.undo()
    certificate = json.loads(Path("gate/policy.json").read_bytes())["certificate"]
    assert (certificate["confidence"], certificate["counts"]["rows"]) == (0.95, done.labelled - taught)
    assert "judgevet report" in Path("gate/report.html").read_text()
    with open_gate(shutil.move("gate", "moved")) as gate:
        verdict = gate.judge("lemons, figs, limes, pears, plums")
        assert (verdict.result, verdict.response.choices["aisle"].choice, verdict.tier) == ("pass", "fruit", "local")
        assert gate.judge("Who won the election?").result == "review"


@pytest.mark.parametrize("way", ["labels them otherwise", "skips them", "passes over them"])
def test_rows_that_the_model_gets_wrong_certify_nothing_however_they_are_avoided(folder, way):
    """In the check, three rows in ten turn out to belong elsewhere."""
    chance = random.Random(0)
    with labelling() as work:
        label_until(work, "check")
        for task in work.next(150):
            if chance.random() > 0.3:
                work.label(task.id, {"aisle": aisle_of(task.state)})
            elif way == "skips them":
                work.label(task.id, {"aisle": "tools"})
                assert work.undo().id == task.id
                work.skip(task.id)
            elif way == "labels them otherwise":
                work.label(task.id, {"aisle": THREE[THREE.index(aisle_of(task.state)) - 1]})
        assert (work.go_to("done").stage, Path("gate").exists()) == ("check", False)


def test_going_back_to_teach_checks_again_on_fresh_rows_and_leaves_the_live_gate_until_then(folder):
    with labelling(lists(900)) as work:
        label_until(work, "done")
        live, answered = Path("gate/gate.toml").read_bytes(), {each.task.id for each in work.desk.earlier(limit=999)}
        assert work.go_to("teach").stage == "teach"
        work.go_to("check")
        assert answered.isdisjoint(task.id for task in work.next(500))
        assert Path("gate/gate.toml").read_bytes() == live
        label_until(work, "done")
    assert b'model = "./model-v2"' in Path("gate/gate.toml").read_bytes()
    assert Path("gate/gate-before-2.toml").read_bytes() == live


def test_changed_rows_and_questions_keep_the_labels_that_still_apply(folder):
    given = [{**row, "expected": {"aisle": aisle_of(row["state"])}} for row in ROWS[:30]]
    with labelling([*given, *ROWS[30:]]) as work:
        assert work.progress.labelled == 30
        work.label(ROWS[0]["id"], {"aisle": "clothes"})
        with pytest.raises(JudgevetError, match="open in another run"):
            labelling()
    clothes = 1 + sum(row["expected"]["aisle"] == "clothes" for row in given[1:])
    changed = {"aisle": {**QUESTIONS["aisle"], "criteria": dict.fromkeys(("fruit", "tools", "music"))}}
    with labelling([*lists(50, seed=1), *given[:1], *ROWS[20:]], changed) as work:
        notes = " ".join(work.progress.notes)
        assert ("gained 'music'" in notes, "lost 'clothes'" in notes) == (True, True)
        assert work.progress.labelled == 30 - clothes
        assert all(each.reworded for each in work.desk.earlier())
    with labelling() as work:
        assert work.progress.labelled == 30


def test_a_wrong_label_is_listed_first_among_the_earlier_ones(folder):
    given = [{**row, "expected": {"aisle": aisle_of(row["state"])}} for row in ROWS[:36]]
    truth = given[5]["expected"]["aisle"]
    given[5]["expected"]["aisle"] = THREE[THREE.index(truth) - 1]
    with labelling([*given, *ROWS[36:]]) as work:
        work.next()
        first = work.desk.earlier()[0]
        assert (first.task.id, first.doubt) == (given[5]["id"], {"aisle": truth})
        assert [each.task.id for each in work.desk.earlier(given[17]["id"].upper())] == [given[17]["id"]]


def test_teaching_ends_when_it_no_longer_helps(folder):
    chance = random.Random(0)
    with labelling(lists(1500), max_error=0.2, pass_share=0.8) as work:
        while work.progress.stage == "teach":
            for task in work.next(20):
                slip = chance.choice(list(QUESTIONS["aisle"]["criteria"]))
                work.label(task.id, {"aisle": slip if chance.random() < 0.15 else aisle_of(task.state)})
        assert (work.progress.stage, work.progress.labelled < 500) == ("check", True)


def test_rows_that_are_all_labelled_are_certified_at_once(folder):
    with labelling([{**row, "expected": {"aisle": aisle_of(row["state"])}} for row in ROWS[:300]]) as work:
        assert work.progress.stage == "done"


def fill(path, answer=aisle_of, only=None):
    with open(path, encoding="utf-8-sig", newline="") as file:
        lines = list(csv.DictReader(file))
    for line in lines:
        line["expected.aisle"] = answer(line["state"]).upper()
    with open(path, "w", encoding="utf-16", newline="") as file:
        writer = csv.DictWriter(file, only or list(lines[0]), delimiter=";", extrasaction="ignore")
        writer.writeheader()
        writer.writerows(lines[::-1])
    return lines


def test_a_spreadsheet_gets_the_same_and_the_store_trains_and_exports(folder):
    command = ("label", write_lines("in.jsonl", ROWS), "--questions-file", write("q.json", QUESTIONS))
    command += ("--max-error=0.1", "--output=gate", "--json")
    status = json.loads(judgevet(*command, "--next=45", "--export=first.csv").stdout)
    assert (status["labelled"], status["stage"]) == (0, "teach")
    fill("first.csv", only=["id", "expected.aisle"])
    status = json.loads(judgevet(*command, "--import=first.csv", "--next=110", "--export=next.csv").stdout)
    assert (status["labelled"], status["stage"]) == (45, "check")
    assert "answer.aisle" not in fill("next.csv", lambda state: "fruitt" if "pears" in state else aisle_of(state))[0]
    assert "did you mean 'fruit'" in failure(judgevet(*command, "--import=next.csv"))["error"]
    assert json.loads(judgevet(*command, "--next=110", "--export=again.csv").stdout)["labelled"] == 45
    fill("again.csv")
    status = json.loads(judgevet(*command, "--import=again.csv", "--export=all.csv").stdout)
    assert (status["labelled"], status["stage"], status["exported"]) == (155, "done", 155)
    assert json.loads(Path("gate/policy.json").read_text())["rules"][0]["pass"]["probability"]["min"] >= 0.5
    assert judgevet("--gate=gate", "saws, nails, axes, bolts, drills").returncode == 0
    for source in ("all.csv", "gate.labels/labels.sqlite"):
        trained = judgevet("train", source, "--questions-file=q.json", "--output=m", "--fast", "--json")
        assert json.loads(trained.stdout)["rows"] == 155


def test_a_sheet_is_written_over_only_once_its_labels_are_stored(folder):
    with labelling() as work:
        work.export("next.csv", 5)
        text = Path("next.csv").read_text().replace('"","teach","teach"', '"fruit","teach","teach"', 2)
        Path("next.csv").write_text(text.replace('"","teach","teach"', '"?","teach","teach"', 1))
        with pytest.raises(JudgevetError, match="has been edited"):
            work.export("next.csv", 5)
        assert (work.import_labels("next.csv"), work.export("next.csv", 5)) == (3, 5)
        assert (work.progress.labelled, work.progress.skipped) == (2, 1)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--questions-file=noul.json"], 2, "which answers to 'clear' should pass"),
        (["--questions-file=q.json", "--output=."], 1, "not a gate"),
        (["--questions-file=q.json", "--max-error=5"], 2, "write 5% as 0.05"),
        (["--questions-file=q.json", "--next=5"], 2, "--export"),
        ([], 1, "no questions yet"),
    ],
)
def test_mistakes_get_a_clear_message(folder, options, status, message):
    write("noul.json", NOUL), write("q.json", QUESTIONS), write_lines("in.jsonl", ROWS[:20])
    done = judgevet("label", "in.jsonl", "--max-error=0.1", "--output=gate", "--json", *options)
    assert message in failure(done, status)["error"]


def test_a_store_of_format_1_opens_and_a_later_one_is_refused(folder):
    Path("gate.labels").mkdir()
    path = shutil.copy(ROOT / "tests" / "fixtures" / "labels-v1.sqlite", "gate.labels/labels.sqlite")
    assert [row.expected["aisle"] == aisle_of(row.state) for row in read_rows(path)] == [True] * 3
    with labelling(lists(12), None) as work:
        assert (work.desk.progress.labelled, work.desk.progress.skipped) == (3, 1)
    with sqlite3.connect(path) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(JudgevetError, match="later release"):
        labelling()


def test_the_same_input_is_read_by_the_same_columns_and_a_label_with_no_row_is_named(folder):
    rows = [{"text": "see list", "list": row["state"], "expected.aisle": aisle_of(row["state"])} for row in ROWS[:300]]
    questions = {"aisle": {**QUESTIONS["aisle"], "criteria": dict.fromkeys((*THREE, "other"))}}
    command = ("label", write_lines("in.jsonl", rows), "--max-error=0.1", "--output=gate", "--json")
    first = judgevet(*command, "--questions-file", write("q.json", questions), "--state-column=list").stdout
    assert (json.loads(first)["stage"], "No row was labelled 'other'" in first) == ("done", True)
    assert judgevet(*command).stdout == first


def reference_share(label):
    settings = tomllib.loads(Path("gate/gate.toml").read_text())
    policy = json.loads(Path("gate", settings["tier"][0]["policy"]).read_bytes())
    counts = policy["certificate"]["reference"]["answer to aisle"]
    return counts.get(label, 0) / sum(counts.values())


@pytest.mark.parametrize("how", ["were picked for review before", "come picked as well", "come with labels"])
def test_the_check_is_a_fair_sample_of_the_input_even_if_all_rows_of_one_kind(folder, how):
    tools = [row for row in ROWS if aisle_of(row["state"]) == "tools"]
    others = [row for row in ROWS if row not in tools]
    picked = [{"state": row["state"], "judgevet_selection": "review"} for row in tools]
    if how == "were picked for review before":
        with labelling([*picked, *others[:20]]) as work:
            for task in work.next(60):
                work.label(task.id, {"aisle": aisle_of(task.state)})
    labelled = [{**row, "expected": {"aisle": "tools"}} for row in tools]
    rows = {"come picked as well": [*picked, *ROWS], "come with labels": [*labelled, *others]}.get(how, ROWS)
    with labelling(rows) as work:
        assert label_until(work, "done").stage == "done"
    assert 0.25 < reference_share("tools") < 0.42


@pytest.mark.parametrize("come_labelled", [True, False])
def test_rows_of_a_new_kind_are_checked_in_their_share_before_anything_is_said_of_them(folder, come_labelled):
    questions = {"aisle": {**QUESTIONS["aisle"], "criteria": dict.fromkeys((*THREE, "music"))}}
    grown = [*ROWS[:480], *lists(120, seed=1, aisles=["music"])]
    if come_labelled:
        grown = [{**row, "expected": {"aisle": aisle_of(row["state"])}} for row in grown]
    with labelling(grown[:480], questions, max_error=0.15) as work:
        label_until(work, "done")
    with labelling(grown[:484], questions, max_error=0.15) as work:
        assert (work.progress.stage, "does not speak for the new" in work.progress.notes[0]) == ("done", True)
    with labelling(grown, questions, max_error=0.15) as work:
        if come_labelled:
            work.go_to("done")
        assert label_until(work, "done").stage == "done"
    assert 0.1 < reference_share("music") < 0.3


def test_no_check_begins_on_too_few_random_rows_and_more_rows_let_the_work_go_on(folder):
    picked = [{**row, "judgevet_selection": "review"} for row in ROWS[:100]]
    with labelling([*picked, *ROWS[100:130]]) as work:
        assert "Only 30 of these rows can check" in " ".join(work.progress.notes)
        stuck = label_until(work, "done")
        assert (stuck.stage, stuck.is_stuck, stuck.labelled) == ("teach", True, 100)
    with labelling([*picked, *ROWS[100:220]]) as work:
        assert label_until(work, "done").stage == "done"


def test_a_check_that_ran_out_starts_anew_on_more_rows(folder):
    with labelling(ROWS[:400], max_error=0.2) as work:
        label_until(work, "check")
        assert label_until(work, "done", lambda state: None).is_stuck
    with labelling(max_error=0.2) as work:
        assert label_until(work, "done").stage == "done"
