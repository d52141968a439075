import asyncio
import json
import random
import resource
import signal
import stat
import subprocess
import threading
import time
from collections import Counter

import pytest

from judgevet import AsyncHTTPSystemOneAdapter, HTTPSystemOneAdapter, JevRateLimitError, JudgevetError, RetryPolicy
from judgevet.batch import async_replay, async_run_batch, run_batch
from judgevet.policy import NoulRule, Policy
from judgevet.testing import AsyncFakeSystemOnePort, FakeSystemOnePort
from tests.support import (
    DROP,
    NOUL,
    Status,
    failure,
    floor,
    judgevet,
    noul_from_state,
    read_lines,
    reply,
    running,
    wait_until,
    write,
    write_lines,
)

BATCH = ("batch", "in.jsonl", "--questions-file", "q.json", "--policy", "p.json", "--output", "out.jsonl", "--json")
QUICK = RetryPolicy(6, 0.001)


def rows(count):
    return [{"id": f"r{number}", "state": f"ticket {number} 0.9"} for number in range(count)]


@pytest.fixture
def service(service):
    service.default = noul_from_state
    return service


def batch(*more, **options):
    done = judgevet(*BATCH, *more, **options)
    assert done.stderr == ""
    return done.returncode, json.loads(done.stdout)


def ids():
    return [record["id"] for record in read_lines("out.jsonl")]


def test_records_are_the_gates_output_in_input_order(service, folder):
    service.default = lambda request: time.sleep(random.random() / 50) or noul_from_state(request)
    write("p.json", floor(0.8, review=0.5))
    labelled = [("0.9", True), ("0.95", "no"), ("0.6", "YES"), ("0.1", 1), ("0.2", False), ("0.9", None)]
    write_lines("in.jsonl", [{"state": state, "expected": {"clear": label}} for state, label in labelled])
    status, summary = batch()
    counts = {"rows": 6, "pass": 3, "review": 1, "fail": 2, "error": 0, "wrong_pass": 1, "wrong_fail": 1}
    assert (status, {key: summary[key] for key in counts}, summary["unscored"]) == (3, counts, {"missing_label": 1})
    records = read_lines("out.jsonl")
    assert (ids(), len(service.requests)) == ([1, 2, 3, 4, 5, 6], 5)
    assert [record.get("expected", {}).get("clear") for record in records] == [True, False, True, True, False, None]
    gate = json.loads(judgevet("0.6", *BATCH[2:6], "--json").stdout)
    assert {key: records[2][key] for key in gate} == gate
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.glob("out.jsonl*")} == {0o600}


@pytest.mark.parametrize(
    ("states", "status"), [(["0.9"], 0), (["0.9", "0.6"], 4), (["0.6", "0.1"], 3), (["0.1", ""], 1)]
)
def test_the_status_is_the_gravest_of_any_row(service, states, status):
    write("p.json", floor(0.8, review=0.5))
    write_lines("in.jsonl", [{"state": state} for state in states])
    assert batch()[0] == status
    assert judgevet("replay", "out.jsonl", "--policy", "p.json").returncode == status


def test_a_bad_row_becomes_an_error_record_and_is_retried_next_time(service):
    too_long = Status(400, {"detail": {"error_type": "max_tokens_exceeded"}})
    service.default = lambda request: too_long if "long" in request.json["state"] else noul_from_state(request)
    write("in.jsonl", '{"state": "fine"}\n{broken\n{"id": "x"}\n7\n{"state": "long"}\n{"state": "a", "state": "b"}\n')
    status, summary = batch()
    assert (status, summary["pass"], summary["error"]) == (1, 1, 5)
    records = read_lines("out.jsonl")
    assert [record.get("kind") for record in records] == [None, "input", "input", "input", "too_long", "input"]
    assert "line 2" in records[1]["error"]
    service.default = noul_from_state
    assert batch()[1]["pass"] == 2
    assert sorted(service.states) == ["fine", "long", "long"]


@pytest.mark.parametrize(
    ("last", "says"),
    [
        ({"id": "r3", "state": "x"}, "line 41: the id 'r3' is also the id of row 4"),
        ({"state": "x", "expected": {"clear": "maybe"}}, "line 41: the label 'maybe'"),
        ({"state": "x", "expected": {"claer": True}}, "did you mean 'clear'"),
        ({"state": "x", "evidence": {"images": [{"id": "a"}]}}, "takes no manifest"),
        ({"state": "x", "expectd": {"clear": True}}, "slip for 'expected'"),
    ],
)
def test_a_fault_of_the_whole_input_is_found_before_money_is_spent(service, last, says):
    write_lines("in.jsonl", [*rows(40), last])
    message = failure(judgevet(*BATCH))["error"]
    assert says in message
    assert "in.jsonl: in.jsonl" not in message
    assert not service.requests


def test_no_rows_is_no_pass(service):
    write("in.jsonl", "\n")
    assert "no rows" in failure(judgevet(*BATCH))["error"]


def test_answers_follow_their_states_and_none_is_bought_twice(service):
    write_lines("in.jsonl", rows(6))
    batch()
    write_lines(
        "in.jsonl", [{"id": "new", "state": "0.5"}, {**rows(6)[4], "id": "renamed", "expected": {"clear": "no"}}]
    )
    write("p.json", floor(0.4))
    status, summary = batch()
    assert (status, summary["wrong_pass"], ids()) == (0, 1, ["new", "renamed"])
    write_lines("in.jsonl", rows(6)[::-1])
    assert (batch()[1]["asked"], len(service.requests), ids()[0]) == (0, 7, "r5")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_resumes_and_rebuys_only_what_was_in_flight(service, folder, stop):
    write_lines("in.jsonl", rows(200))
    released = threading.Event()
    service.script = [noul_from_state] * 60
    service.default = lambda request: released.wait(30) and noul_from_state(request)
    with running("judgevet", *BATCH, "--concurrency", 4, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: len(service.requests) == 64)
        assert "another run" in failure(judgevet(*BATCH))["error"]
        process.send_signal(stop)
        assert (process.wait(20) not in (0, 3, 4), process.stdout.read()) == (True, b"")
    released.set()
    assert failure(judgevet("replay", "out.jsonl", "--policy", "p.json", "--json"))["kind"] == "unfinished"
    piped = judgevet("replay", "-", *BATCH[2:6], "--json", stdin=(folder / "out.jsonl").read_text())
    assert failure(piped)["kind"] == "unfinished"
    with open("out.jsonl", "a") as records:
        records.write('{"id":"r199","model":"jev-1')
    assert batch()[1]["pass"] == 200
    assert (ids(), len(service.requests)) == ([row["id"] for row in rows(200)], 204)


@pytest.mark.parametrize("room", [20_000, 33_000])
def test_a_full_disk_loses_no_finished_answer(service, room):
    """The smaller limit is met while asking, the larger while writing the finished file."""
    write_lines("in.jsonl", rows(100))

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert failure(judgevet(*BATCH, "--concurrency", 2, preexec_fn=limit_files))["kind"] == "output"
    assert batch()[1]["pass"] == 100
    assert len(service.requests) <= 102


def test_a_truncated_finished_file_is_unfinished_until_resumed(service, folder):
    write_lines("in.jsonl", rows(5))
    batch()
    whole = (folder / "out.jsonl").read_bytes()
    (folder / "out.jsonl").write_bytes(whole[: len(whole) // 2])
    assert failure(judgevet("replay", "out.jsonl", "--policy", "p.json", "--json"))["kind"] == "unfinished"
    assert (batch()[1]["asked"], (folder / "out.jsonl").read_bytes()) == (3, whole)
    (folder / "out.jsonl").write_bytes(whole.rstrip())
    write_lines("in.jsonl", rows(6))
    assert (batch()[1]["asked"], len(ids())) == (1, 6)


@pytest.mark.parametrize("content", ["notes", "notes\n", "\nnotes", '{"id": 1, "state": "an input file"}\n'])
def test_a_file_that_is_not_ours_is_never_overwritten(service, folder, content):
    write_lines("in.jsonl", rows(2))
    write("out.jsonl", content)
    assert "not a record" in failure(judgevet(*BATCH))["error"]
    assert ((folder / "out.jsonl").read_text(), service.requests) == (content, [])


def test_one_file_mixes_neither_questions_nor_models(service):
    write_lines("in.jsonl", rows(2))
    batch()
    assert "cannot mix models" in failure(judgevet(*BATCH, "--model", "other"))["error"]
    elsewhere = service.url.replace("127.0.0.1", "localhost")
    assert "cannot mix models" in failure(judgevet(*BATCH, "--base-url", elsewhere))["error"]
    write("q.json", {"clear": {"type": "noul", "instructions": "Is it very clear?"}})
    assert "other questions" in failure(judgevet(*BATCH))["error"]
    assert len(service.requests) == 2


def test_an_alias_that_moves_stops_the_run_and_says_how_to_go_on(service):
    write_lines("in.jsonl", rows(9))
    service.script = [reply()] * 3
    service.default = lambda request: reply(model=request.json["model"].replace("latest", "2"))
    error = failure(judgevet(*BATCH, "--concurrency", 1))
    assert (error["kind"], "--model jev-1.14.0" in error["error"]) == ("model_changed", True)
    assert batch("--model", "jev-1.14.0")[1]["asked"] == 6
    assert batch()[1]["asked"] == 0


@pytest.mark.parametrize(("step", "kind"), [(Status(401), "auth"), (Status(402), "billing"), (Status(404), "endpoint")])
def test_a_failure_that_would_hit_every_row_stops_the_run(service, step, kind):
    write_lines("in.jsonl", rows(500))
    service.default = step
    assert failure(judgevet(*BATCH, "--concurrency", 4))["kind"] == kind
    assert len(service.requests) <= 4


def test_a_spend_cap_stops_the_run_and_keeps_what_it_bought(service):
    write_lines("in.jsonl", rows(50))
    assert failure(judgevet(*BATCH, "--max-requests", 20))["kind"] == "spend_cap"
    assert batch()[1]["asked"] == 30


def test_rows_that_always_fail_stop_a_run_once_but_cannot_block_it_for_ever(service):
    write_lines("in.jsonl", rows(70))
    service.default = Status(400)
    assert "50 rows in a row" in failure(judgevet(*BATCH, "--concurrency", 1))["error"]
    assert batch()[1]["error"] == 70


def test_drops_and_rate_limits_lose_no_row(service):
    chance = random.Random(0)
    service.default = lambda request: chance.choices([DROP, Status(429), noul_from_state(request)], [1, 1, 18])[0]
    client = AsyncHTTPSystemOneAdapter(retry=RetryPolicy(1))
    summary = run_batch(rows(600), NOUL, client, output="out.jsonl", retry=QUICK)
    assert (summary.outcomes, ids()) == ({"answered": 600}, [row["id"] for row in rows(600)])


def test_concurrency_is_bounded_backs_off_and_recovers(folder):
    class Crowded(AsyncFakeSystemOnePort):
        async def system_one(self, state, questions, model):
            seen["active"] += 1
            crowd.append(seen["active"])
            await asyncio.sleep(0.002)
            seen["active"] -= 1
            if len(self.calls) < 150 and seen["active"] >= 3:
                raise JevRateLimitError("slow down")
            return await super().system_one(state, questions, model)

    seen, crowd = Counter(), []
    summary = run_batch(rows(600), NOUL, Crowded(), output="out.jsonl", concurrency=16, retry=QUICK)
    assert (summary.outcomes, max(crowd), max(crowd[-100:])) == ({"answered": 600}, 16, 16)
    assert max(crowd[80:150]) <= 5


def test_a_rate_limit_spaces_the_requests(service):
    write_lines("in.jsonl", rows(11))
    started = time.time()
    batch("--rate", 20)
    assert service.requests[-1].at - started >= 0.5


def test_a_dry_run_counts_what_is_left_to_buy(service, folder):
    write_lines("in.jsonl", rows(2))
    batch()
    write_lines("in.jsonl", [*rows(5), {"state": "ticket 4 0.9"}])
    before = (folder / "out.jsonl").read_bytes()
    status, plan = batch("--dry-run")
    assert (status, plan["rows"], plan["requests"], plan["reused"], len(service.requests)) == (0, 6, 3, 3, 2)
    assert plan["estimated_dollars"] == pytest.approx(plan["estimated_input_tokens"] * 0.042e-6)
    assert (folder / "out.jsonl").read_bytes() == before


def test_a_folder_is_judged_file_by_file_without_following_links(service, folder):
    (folder / "docs/.git").mkdir(parents=True)
    write("docs/a.md", "0.9")
    write("docs/.git/config", "hidden")
    (folder / "docs/link.md").symlink_to(folder / "q.json")
    for _ in range(2):
        assert judgevet("batch", "docs", *BATCH[2:6], "--output", "docs/out.jsonl").returncode == 1
    outcomes = [(record["id"], "error" in record) for record in read_lines("docs/out.jsonl")]
    assert (outcomes, service.states) == ([("docs/a.md", False), ("docs/link.md", True)], ["0.9"])
    assert judgevet("batch", "--files", "docs/a.md", *BATCH[2:6]).returncode == 0


def test_stdin_is_read_as_json_lines_or_as_a_table(service):
    for text in ('{"state": "0.9"}\n', "id;text\n1;0.9\n"):
        assert judgevet("batch", "-", *BATCH[2:], stdin=text).returncode == 0


def test_python_functions_work_inside_a_running_loop(service):
    policy = Policy([NoulRule("clear", 0.8)])

    async def stream():
        for row in rows(5):
            yield row

    async def notebook():
        blocking = run_batch(iter(rows(5)), NOUL, HTTPSystemOneAdapter(), output="a.jsonl", policy=policy)
        awaited = await async_run_batch(stream(), NOUL, HTTPSystemOneAdapter(), output="b.jsonl", policy=policy)
        return blocking, awaited, await async_replay("a.jsonl", policy)

    assert [(bool(summary), summary.rows) for summary in asyncio.run(notebook())] == [(True, 5)] * 3
    assert read_lines("a.jsonl") == read_lines("b.jsonl")


def test_a_batch_provider_gets_batches_and_a_plain_one_stays_on_the_callers_thread(folder):
    class Batching(FakeSystemOnePort):
        batch_size = 4

        def system_one_batch(self, states, questions, model):
            seen.append((len(states), threading.current_thread()))
            return [JudgevetError("no") if state == "0" else self.system_one(state, questions) for state in states]

    seen = []
    summary = run_batch(map(str, range(10)), NOUL, Batching(), output="out.jsonl")
    assert seen == [(size, threading.current_thread()) for size in (4, 4, 2)]
    assert (summary.outcomes, bool(summary)) == ({"answered": 9, "error": 1}, False)


def test_a_path_or_a_frame_is_not_mistaken_for_rows(folder):
    with pytest.raises(JudgevetError, match="read_rows"):
        run_batch("in.csv", NOUL, FakeSystemOnePort(), output="out.jsonl")
