import csv
import json
import shutil
from xml.etree import ElementTree

import pytest
from scipy.stats import binomtest

from judgevet.batch import Export, replay
from judgevet.policy_json import policy_from_json
from judgevet.records.summary import Share
from tests.support import (
    ANSWERS,
    NOUL,
    QUESTIONS,
    failure,
    floor,
    judgevet,
    noul_from_state,
    read_lines,
    reply,
    write,
    write_lines,
)

REPLAY = ("replay", "out.jsonl", "--policy", "p.json")
TEXTS = ["=cmd|'/c calc'!A1 0.6", "+1 <b>& 0.65", "'@quoted 0.7", "fine 0.9", "bad 0.1"]


@pytest.fixture
def saved(service):
    service.default = noul_from_state
    write("p.json", floor(0.8, review=0.5))
    with open("in.csv", "w", newline="") as file:
        csv.writer(file).writerows([["text", "queue"], *([text, "web"] for text in TEXTS)])
    judgevet("batch", "in.csv", "--questions-file", "q.json", "--policy", "p.json", "--output", "out.jsonl")
    service.requests.clear()
    return service


def table(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_new_policy_costs_nothing_and_lists_what_changed(saved):
    done = judgevet("replay", "out.jsonl", "--policy", write("new.json", floor(0.65)), "--against", "p.json", "--json")
    changes = [(change["id"], change["from"], change["to"]) for change in json.loads(done.stdout)["changed"]]
    assert changes == [(1, "review", "fail"), (2, "review", "pass"), (3, "review", "pass")]
    assert (done.returncode, saved.requests) == (3, [])
    shown = judgevet("replay", "out.jsonl", "--policy", "new.json", "--against", "p.json").stdout
    assert "review -> pass  2" in shown
    assert "fail    5  clear: noul is 0.1, needs >= 0.65" in shown


@pytest.mark.parametrize("sidecar", [True, False])
def test_other_wording_is_refused(saved, folder, sidecar):
    if not sidecar:
        (folder / "out.jsonl.meta.json").unlink()
        assert "--questions-file" in failure(judgevet(*REPLAY, "--json"))["error"]
    assert judgevet(*REPLAY, "--questions-file", "q.json").returncode == 3
    write("q.json", {"clear": {"type": "noul", "instructions": "Is it unclear?"}})
    assert "wording" in failure(judgevet(*REPLAY, "--questions-file", "q.json", "--json"))["error"]


def test_one_saved_output_replays_even_as_powershell_saves_it(service, folder):
    output = judgevet("text", "--questions-file", "q.json", "--json").stdout
    (folder / "out.jsonl").write_bytes(output.replace("\n", "\r\n").encode("utf-16"))
    assert judgevet(*REPLAY, "--questions-file", "q.json").returncode == 0


def test_other_tools_lines_are_checked_as_strictly_and_all_accounted_for(folder):
    good = {**reply(), "expected": {"clear": "yes"}}
    bad = [
        reply({}),
        reply({"clear": {"type": "noul", "noul": 7}}),
        {**good, "error": "cut"},
        {**good, "expected": {"clear": [1]}},
    ]
    write("out.jsonl", "\n".join([*map(json.dumps, [good, reply(), *bad]), "{torn", ""]))
    done = judgevet(*REPLAY, "--questions-file", "q.json", "--json")
    summary = json.loads(done.stdout)
    assert (done.returncode, summary["rows"], summary["pass"], summary["scored"]["rows"]) == (1, 7, 2, 1)
    assert summary["unscored"] == {"missing_label": 1, "error": 5}


@pytest.mark.parametrize(
    "record",
    [
        reply(usage={"truncated": True}),
        reply({**ANSWERS, "quality": {**ANSWERS["quality"], "score": 3}}),
        reply({**ANSWERS, "quality": {"type": "score", "score": 2, "confidence": 0, "probabilities": {}}}),
    ],
)
def test_a_reply_that_the_client_would_refuse_gives_no_verdict_here_either(record):
    policy = policy_from_json(
        {"rules": [{"question": "quality", "pass": {"score": {"min": 2}, "confidence": {"min": 0.1}}}]}
    )
    assert replay([reply(), record], policy, questions=QUESTIONS).outcomes == {"pass": 1, "error": 1}


def test_wrong_passes_and_fails_follow_their_definitions():
    rules = [
        {"question": "clear", "pass": {"noul": {"max": 0.9}}},
        {"question": "risk", "pass": {"choice": {"not_in": []}}},
        {"question": "quality", "pass": {"score": {"min": 2}}},
    ]
    right = {"clear": False, "risk": "low", "quality": 3}
    failing = {**ANSWERS, "clear": {"type": "noul", "noul": 0.95}}
    records = [
        reply(expected=right),
        reply(expected={**right, "risk": "high"}),
        reply(expected={**right, "quality": 1}),
        reply(failing, expected=right),
        reply(failing, expected={**right, "clear": True}),
        reply(expected={**right, "clear": True}, seen_in_training=True),
    ]
    summary = replay(records, policy_from_json({"rules": rules}), questions=QUESTIONS)
    assert (summary.scores.error, summary.scores.miss, summary.scores.leak) == (Share(2, 3), Share(1, 3), Share(2, 3))
    assert {name: (s.error.count, s.miss.count) for name, s in summary.rules.items()} == {
        "clear": (0, 1),
        "risk": (1, 0),
        "quality": (1, 0),
    }
    assert summary.unscored == {"seen_in_training": 1}
    between = policy_from_json({"rules": [{"question": "clear", "pass": {"noul": {"min": 0.1, "max": 0.9}}}]})
    assert replay(records[:1], between, questions=NOUL).unscored == {"two_sided_rule": 1}


@pytest.mark.parametrize(("count", "total"), [(0, 10), (6, 431), (10, 10)])
def test_intervals_are_wilsons(count, total):
    assert Share(count, total).interval == pytest.approx(
        binomtest(count, total).proportion_ci(method="wilson"), abs=1e-6
    )


def test_the_review_queue_is_safe_to_open_and_reads_back_in_with_its_labels(saved, folder):
    export = (*REPLAY, "--input", "in.csv", "--only", "review", "--output", "queue.csv")
    for _ in range(2):
        assert judgevet(*export).returncode == 3
    queue = table("queue.csv")
    assert [(row["text"], row["queue"], row["judgevet_result"]) for row in queue] == [
        (f"'{text}", "web", "review") for text in TEXTS[:3]
    ]
    with open("queue.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(queue[0]), delimiter=";")
        writer.writeheader()
        writer.writerows({**row, "expected.clear": "Yes"} for row in queue)
    assert "would erase" in failure(judgevet(*export, "--json"))["error"]
    shutil.copy("queue.csv", "copy.csv")
    judgevet("batch", "queue.csv", "--questions-file", "q.json", "--output", "out.jsonl")
    assert ([record["expected"] for record in read_lines("out.jsonl")], saved.requests) == ([{"clear": True}] * 3, [])
    again = (*REPLAY, "--input", "queue.csv", "--output", "copy.csv", "--json")
    assert judgevet(*again).returncode == 4
    write("copy.csv", (folder / "copy.csv").read_text().replace('"yes","review"', '"no","review"', 1))
    assert "would erase" in failure(judgevet(*again))["error"]
    tune = ("tune", "out.jsonl", "--policy", "p.json", "--max-error", 0.5, "--output", "t.json", "--json")
    assert failure(judgevet(*tune))["kind"] == "not_random"


def test_a_sample_is_fixed_by_its_seed(saved):
    def drawn(seed, *more):
        judgevet(*REPLAY, "--sample", 2, "--seed", seed, "--output", "sample.json", *more)
        with open("sample.json") as file:
            return tuple(record["id"] for record in json.load(file))

    samples = [drawn(seed) for seed in (0, 0, 1, 2, 3)]
    assert (samples[0], {len(sample) for sample in samples}) == (samples[1], {2})
    assert len(set(samples)) > 1
    assert {*samples[0], *drawn(0, "--skip", 2)} == set(drawn(0, "--sample", 4))
    assert len(drawn(0, "--sample", 4)) == 4


def test_exports_never_replace_someone_elses_file_or_pair_the_wrong_text(saved):
    assert "not an earlier export" in failure(judgevet(*REPLAY, "--output", "in.csv", "--json"))["error"]
    assert (
        "not an earlier export" in failure(judgevet(*REPLAY, "--output", write("x.jsonl", "mine"), "--json"))["error"]
    )
    assert "not an earlier export" in failure(judgevet(*REPLAY, "--output", "q.json", "--json"))["error"]
    for own in ("out.jsonl", "out.jsonl.meta.json"):
        failure(judgevet(*REPLAY, "--output", own, "--json"), 2)
    write("in.csv", "text\n" + "other\n" * 5)
    assert "--input" in failure(judgevet(*REPLAY, "--input", "in.csv", "--output", "e.csv", "--json"))["error"]


def test_rewritten_records_carry_the_new_verdicts_and_replay_again(saved):
    judgevet("replay", "out.jsonl", "--policy", write("new.json", floor(0)), "--output", "again.jsonl")
    assert {record["policy"]["result"] for record in read_lines("again.jsonl")} == {"pass"}
    assert judgevet("replay", "again.jsonl", "--policy", "p.json", "--output", "array.json").returncode == 3
    assert judgevet("replay", "array.json", "--policy", "new.json", "--questions-file", "q.json").returncode == 0


def test_junit_and_github_keep_users_text_as_text(folder):
    hostile = 'a,b:%<"&\x00\n::warning::x'
    failing = reply({"clear": {"type": "noul", "noul": 0.1}})
    write_lines(
        "out.jsonl", [reply(), {**failing, "id": hostile}, {"error": "down"}, {**failing, "id": write("a,b.md", "")}]
    )
    done = judgevet(*REPLAY, "--questions-file", "q.json", "--export", "junit.xml", "--github")
    suite = ElementTree.parse("junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "2", "1"]
    assert [[child.tag for child in case] for case in suite] == [[], ["failure"], ["error"], ["failure"]]
    commands = [line.split("::")[1] for line in done.stdout.splitlines() if line.lstrip().startswith("::")]
    assert commands == [
        "error title=Policy not met",
        "error title=No verdict (judgevet could not judge this)",
        "error file=a%2Cb.md,title=Policy not met",
    ]


def test_a_csv_export_has_the_fields_that_only_later_rows_bring(folder):
    rows = [{"state": "=one\r\ntwo"}, {"state": "three", "shop": "Leeds"}, {"state": "four", "desk": "7"}]
    records = [{"model": "m", "answers": {"clear": {"type": "noul", "noul": 0.9}}}] * 3
    policy = policy_from_json({"rules": [{"question": "clear", "pass": {"noul": {"min": 0.5}}}]})
    for _ in range(2):  # the second export replaces the first, which nobody has edited
        replay(records, policy, questions={"clear": QUESTIONS["clear"]}, rows=rows, exports=[Export("out.csv")])
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        cells = [(row["state"], row["shop"], row["desk"], row["judgevet_result"]) for row in csv.DictReader(file)]
    assert cells == [("'=one\r\ntwo", "", "", "pass"), ("three", "Leeds", "", "pass"), ("four", "", "7", "pass")]
