import asyncio
import gzip
import http.client
import json
import re
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import typesafe_sdk

from judgevet import parse_questions
from judgevet.items import Item
from judgevet.providers.contract import Call, adapt
from judgevet.providers.sharing import shared
from judgevet.testing import FakeSystemOnePort
from tests.support import (
    ALL_MODELS,
    BIN,
    NOUL,
    QUESTIONS,
    Status,
    floor,
    image_bytes,
    judgevet,
    reply,
    serving,
    wait_until,
)

FAKE = ("--provider", "judgevet.testing:FakeSystemOnePort")
ASK = {"model": "jev-latest", "state": "PRIVATE text", "questions": NOUL}


def post(server, body=ASK, path="/v1/systemone", method="POST", **headers):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=60)
    sent = {"Content-Type": "application/json", **{name.replace("_", "-"): value for name, value in headers.items()}}
    connection.request(method, path, body if isinstance(body, bytes | None) else json.dumps(body), sent)
    response = connection.getresponse()
    response.json = json.loads(response.read())
    connection.close()
    return response


@pytest.fixture(scope="module")
def fake():
    with serving(*FAKE) as server:
        yield server


@pytest.fixture(scope="module")
def local():
    with serving("--provider", "local", env={"JUDGEVET_SERVER_KEY": "letmein"}) as server:
        yield server


def test_the_vendors_sdk_works_unchanged_on_the_local_model(local):
    labels = dict.fromkeys(["refund", *(f"unrelated topic number {number}" for number in range(39))])
    questions = {
        "money": {"type": "noul", "instructions": "Is this about money?"},
        "topic": {"type": "choice", "criteria": labels},
    }
    with typesafe_sdk.TypeSafeClient(api_key="letmein", base_url=local.url, compression="zstd", timeout=250) as client:
        response = client.system_one(
            state="Please refund my payment.", questions={**questions, "q": QUESTIONS["quality"]}
        )
        assert [model.name for model in client.models.list().models] == [response.model]
        if ALL_MODELS:
            seen = client.system_one(state=["Look", typesafe_sdk.Image(image_bytes())], questions=questions)
            assert seen.answers.keys() == questions.keys()
    assert response.model.startswith("local-")
    assert (response.answers["money"].noul > 0.5, response.answers["topic"].choice) == (True, "refund")
    assert sum(response.answers["topic"].probabilities.values()) == pytest.approx(1)


def test_an_independent_conformance_suite_passes_every_must(local, folder):
    command = [BIN / "jevcompat", "test", local.url, "--key", "letmein", "--json", "result.json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=280)
    requirements = json.loads((folder / "result.json").read_text())["results"]
    unmet = {entry["id"]: entry["status"] for entry in requirements if entry["status"] != "pass"}
    # These two need a server with no key, and one that refuses a model. test_what_gets_in covers them.
    skipped = {"auth.ignored-when-off": "skip", "errors.shape": "skip"}
    assert (done.returncode, unmet) == (0, {**skipped, "response.extensions": "fail"}), done.stdout
    # It recommends an x_ before any further field. The mark has one name on every interface instead.
    assert set(re.findall(r"unprefixed field\(s\) (.*)", done.stdout)) == {"cannot_tell"}


def test_the_sdks_images_reach_a_provider_that_takes_them(service):
    photo = typesafe_sdk.Image(image_bytes())
    questions = {**QUESTIONS, "clear": {"type": "noul", "instructions": ["Is this clear?", photo]}}
    with serving() as server, typesafe_sdk.TypeSafeClient(api_key="any", base_url=server.url) as client:
        client.system_one(state="text", questions=questions)
    sent = service.requests[0].json
    (reference,) = sent["assets"]
    assert [name for name, question in sent["questions"].items() if reference in json.dumps(question)] == ["clear"]


def test_the_gate_route_returns_the_commands_output_and_no_request_picks_the_model(service):
    expected = json.loads(judgevet("text", "--questions-file", "q.json", "--policy", "p.json", "--json").stdout)
    with serving("--model", "pinned") as server:
        assert post(server, {**ASK, "model": "/etc/passwd", "policy": floor(0.8)}, "/v1/gate").json == expected
        assert (
            post(server, {**ASK, "provider": "local", "base_url": "http://127.0.0.1:1"}).json["model"] == "jev-1.14.0"
        )
        assert post(server, {**ASK, "policy": floor(0.9)}, "/v1/gate").json["policy"]["result"] == "fail"
        service.default = reply({})
        assert post(server, {**ASK, "policy": floor(0)}, "/v1/gate").status == 502
        service.default = Status(401)
        assert post(server).status == 502
    assert {request.json["model"] for request in service.requests[1:]} == {"pinned"}


FILE_EVIDENCE = {
    "images": [{"id": "a", "path": "/etc/passwd", "media_type": "image/png"}],
    "by_question": {"clear": ["a"]},
}


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"Authorization": "Bearer unneeded", "Host": "localhost:1"}, 200),
        ({"body": gzip.compress(json.dumps(ASK).encode()), "Content_Encoding": "gzip"}, 200),
        ({"body": None, "path": "/health", "method": "GET"}, 200),
        ({"Host": "rebound.invalid"}, 403),
        ({"Origin": "http://127.0.0.1"}, 403),
        ({"Content_Type": "text/plain"}, 415),
        ({"Content_Type": "multipart/form-data; boundary=x"}, 415),
        ({"Content_Encoding": "br"}, 415),
        ({"Content_Encoding": "zstd"}, 400),
        ({"body": b"", "Content_Length": str(2**30)}, 413),
        ({"body": gzip.compress(b" " * 40_000_000, 1), "Content_Encoding": "gzip"}, 413),
        ({"body": b"[" * 100_000}, 422),
        ({"body": b"\xff"}, 422),
        ({"body": {**ASK, "state": json.loads("[" * 70 + "]" * 70)}}, 422),
        ({"body": {**ASK, "questions": dict.fromkeys(map(str, range(1001)), NOUL["clear"])}}, 422),
        ({"body": {**ASK, "images": ["AAAA"]}}, 422),
        ({"path": "/v1/gate"}, 422),
        ({"path": "/v1/gate", "body": {**ASK, "policy": "p.json"}}, 422),
        ({"path": "/v1/gate", "body": {**ASK, "policy": floor(0), "evidence": FILE_EVIDENCE}}, 422),
        ({"path": "/v1/other"}, 404),
    ],
    ids=lambda value: value if isinstance(value, int) else "-".join(value),
)
def test_what_gets_in(fake, request_, status):
    response = post(fake, **request_)
    assert response.status == status
    assert "PRIVATE" not in str(response.json)
    assert status in (200, 422) or set(response.json["detail"]) == {"error_type", "message"}


def test_any_other_address_needs_a_key(folder):
    done = judgevet("serve", "--host", "0.0.0.0", *FAKE)
    assert (done.returncode, "JUDGEVET_SERVER_KEY" in done.stderr) == (2, True)


def test_a_full_queue_is_a_429_and_sigterm_finishes_what_is_in_flight(service):
    released = threading.Event()
    service.default = lambda request: released.wait(30) and reply()
    with serving("--max-queue", 2) as server, ThreadPoolExecutor(2) as threads:
        waiting = [threads.submit(post, server) for _ in range(2)]
        wait_until(lambda: len(service.requests) == 2)
        refused = post(server)
        assert (refused.status, refused.getheader("Retry-After")) == (429, "1")
        server.send_signal(signal.SIGTERM)
        time.sleep(0.3)
        released.set()
        assert [request.result().status for request in waiting] == [200, 200]
        assert (server.wait(20), server.stderr.read()) == (0, "")


def test_concurrent_requests_share_batches_and_get_their_own_answers():
    class Batching(FakeSystemOnePort):
        batch_size = 8

        def system_one_batch(self, states, questions, model):
            sizes.append(len(states))
            return [self.system_one(state, questions) for state in states]

    async def crowd():
        provider = shared(adapt(Batching()))
        return await asyncio.gather(*(provider.ask(Call(Item(state), asked, "m")) for state, asked in calls))

    sizes = []
    calls = [(str(number), parse_questions(json.dumps(NOUL if number % 4 else QUESTIONS))) for number in range(16)]
    assert asyncio.run(crowd()) == [FakeSystemOnePort().system_one(*call) for call in calls]
    assert sizes == [4, 8, 4]
