"""No request and no client keeps the server from the others. Nothing here is timed: the large ones take minutes."""

import gzip
import http.client
import json
import select
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from judgevet import limits
from tests.local import rows
from tests.support import NOUL, floor, read_lines, running, serving, wait_until, write
from tests.test_serve import ASK, FAKE, post

LONG_STATE = "The parcel came late and the box was wet. " * 3200
TOPIC = {"topic": {"type": "choice", "criteria": dict.fromkeys(f"topic {number}" for number in range(16))}}
TONE = json.loads((rows.STORED_MODEL / "questions.json").read_text())["tone"]


@contextmanager
def waiting(server, state, questions):
    """A request in flight, whose client leaves at the end of the block."""
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=60)) as connection:
        body = json.dumps({"state": state, "questions": questions})
        connection.request("POST", "/v1/systemone", body, {"Content-Type": "application/json"})
        yield connection


def is_answered(connection):
    return bool(select.select([connection.sock], [], [], 0)[0])


def logged_kinds():
    return [record["error_kind"] for record in read_lines("audit.jsonl")]


@pytest.mark.parametrize(
    ("model", "question", "copies"),
    [((), NOUL["clear"], 10), (("--model", rows.STORED_MODEL), TONE, 3)],
    ids=["zero-shot", "trained"],
)
def test_short_requests_pass_large_ones_whose_work_stops_with_their_clients(folder, model, question, copies):
    same, other = ({f"{name}{number}": question for number in range(copies)} for name in "ab")
    with serving("--provider=local", *model, "--cache=cache.db", "--audit-log=audit.jsonl") as server:
        with ExitStack() as clients:
            large = [clients.enter_context(waiting(server, LONG_STATE, asked)) for asked in (same, same, other)]
            for state in ("Thanks.", "Hello."):
                assert post(server, {"state": state, "questions": same}).status == 200
            assert not any(map(is_answered, large))
        # The second was still queued behind the first, so it never reaches the log.
        wait_until(lambda: logged_kinds().count("cancelled") >= 2)
        server.terminate()
        assert (server.wait(20), server.stderr.read()) == (0, "")


def test_a_queued_request_whose_client_leaves_gives_up_its_place_and_is_never_asked(folder):
    write("slow.py", SLOW_PROVIDER)
    with serving("--provider=slow:Slow", "--max-queue=2") as server, waiting(server, "first", NOUL) as first:
        wait_until(Path("first").exists)
        with waiting(server, "second", NOUL):
            wait_until(lambda: post(server, b"").status == 429)
        wait_until(lambda: post(server, b"").status == 422)
        write("go on", "")
        assert (first.getresponse().status, post(server).status) == (200, 200)
    assert not Path("second").exists()


SLOW_PROVIDER = """
import os, time
from judgevet.testing import FakeSystemOnePort
class Slow(FakeSystemOnePort):
    def system_one_batch(self, states, questions, model):
        for state in states:
            open(state, "w").close()
        while not os.path.exists("go on"):
            time.sleep(0.01)
        return [self.system_one(state, questions) for state in states]
"""


@pytest.mark.parametrize(
    ("provider", "stop", "status"), [("local", signal.SIGTERM, 0), ("slow:Slow", signal.SIGINT, 1)]
)
def test_a_signal_ends_the_server_whatever_is_in_flight(folder, provider, stop, status):
    write("slow.py", SLOW_PROVIDER)
    state = LONG_STATE if provider == "local" else "stuck"
    with serving("--provider", provider, "--max-queue=1") as server:
        if provider == "local":
            post(server)  # loading the model cannot be cancelled, and may be slow here
        with waiting(server, state, TOPIC) as client:
            time.sleep(0.2)
            server.send_signal(stop)
            assert (client.getresponse().status, server.wait(20)) == (503, status)
        assert "Traceback" not in server.stderr.read()


@pytest.mark.parametrize(("uploads", "sent"), [(8, 0), (8, 1), (4, limits.BODY_BYTES - 1)])
def test_stalled_uploads_lock_nobody_out(uploads, sent):
    head = (
        "POST /v1/systemone HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n"
    )
    with serving(*FAKE, "--max-queue=2") as server, ExitStack() as sockets:
        for _ in range(uploads):
            upload = sockets.enter_context(socket.create_connection(("127.0.0.1", int(server.url.split(":")[2]))))
            upload.sendall(head.format(limits.BODY_BYTES).encode() + b" " * sent)
        assert post(server).status == 200
        assert post(server, {**ASK, "state": "word " * limits.MIB}).status == 200


def test_requests_that_would_take_long_to_read_are_refused():
    wordy = {"q": {"type": "noul", "instructions": "word " * limits.MIB}}
    escaped = json.dumps({**ASK, "policy": floor(0), "evidence": "[" + "1," * 600_000 + "1]"}).replace("1,", "1\\u002c")
    with serving(*FAKE) as server:
        refused = [
            post(server, {**ASK, "state": [1] * 600_000}),
            post(server, escaped.encode(), "/v1/gate"),
            post(server, {**ASK, "questions": wordy}),
            post(server, {**ASK, "policy": {**floor(0), "description": "word " * limits.MIB}}, "/v1/gate"),
        ]
        assert [response.json["kind"] for response in refused] == ["too_long"] * 4
        text = json.dumps(ASK).encode()
        assert post(server, gzip.compress(text[:9]) + gzip.compress(text[9:]), Content_Encoding="gzip").status == 200
        assert post(server, gzip.compress(b"") * 100_000, Content_Encoding="gzip").status == 400
        assert post(server, gzip.compress(text)[:-4], Content_Encoding="gzip").status == 400


def test_an_mcp_call_stops_when_it_is_cancelled_and_ctrl_c_ends_the_server(folder):
    def send(method, number=None, **parameters):
        message = {"jsonrpc": "2.0", "method": method, "params": parameters, **({"id": number} if number else {})}
        print(json.dumps(message), file=server.stdin, flush=True)

    def ask(number, state):
        send("tools/call", number, name="ask_score", arguments={"state": state, "instruction": "How good?"})

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with running("judgevet-mcp", "--provider=local", "--audit-log=audit.jsonl", **pipes) as server:
        send("initialize", 1, protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "t", "version": "1"})
        server.stdout.readline()
        send("notifications/initialized")
        ask(2, LONG_STATE)
        ask(3, "Splendid.")
        assert json.loads(server.stdout.readline())["id"] == 3
        send("notifications/cancelled", requestId=2)
        wait_until(lambda: logged_kinds() == [None, "cancelled"])
        server.send_signal(signal.SIGINT)
        assert server.wait(20) == -signal.SIGINT
