"""The first-use download, against a loopback hub that serves the small embedding model."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from judgevet.local.engine.models import MINILM
from tests.local.rows import QUESTIONS, STORED_MODEL
from tests.support import failure, judgevet, running, wait_until, write

ARGUMENTS = (
    "--provider=local",
    f"--model={STORED_MODEL}",
    "--questions-file=desk.json",
    "--json",
    "I was charged twice",
)


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {
            name: Path(hf_hub_download(MINILM.source, name, revision=MINILM.revision)).read_bytes()
            for name in ("tokenizer.json", "config.json", "model.safetensors")
        }
        self.requests = []
        self.fault = None
        self.stalled, self.released = threading.Event(), threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.rpartition("/")[2]
        self.server.requests.append((self.command, name))
        known = f"/resolve/{MINILM.revision}/" in self.path and self.server.fault != "refuse"
        body = self.server.files[name] if known else b""
        self.send_response(200 if known else 403)
        for header, value in {
            "ETag": f'"{hashlib.sha256(body).hexdigest()}"',
            "X-Repo-Commit": MINILM.revision,
            "Content-Length": len(body),
        }.items():
            self.send_header(header, str(value))
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        if self.server.fault == "stall" and self.path.endswith("safetensors"):
            self.wfile.write(body[: len(body) // 2])
            self.server.stalled.set()
            self.server.released.wait()
        else:
            self.wfile.write(body[::-1] if self.server.fault == "garble" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(folder, monkeypatch):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        write("desk.json", {"desk": QUESTIONS["desk"]})
        for name in [name for name in os.environ if name.startswith("HF_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HOME", str(folder / "home"))
        monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
        monkeypatch.setenv("JUDGEVET_CACHE_DIR", str(folder / "cache"))
        yield server
        server.released.set()
        server.shutdown()


def assert_verdict(done):
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["answers"]["desk"]["choice"] == "A"


def test_a_timeout_of_years_is_no_error(hub):
    assert_verdict(judgevet(*ARGUMENTS, env={"HF_HUB_ETAG_TIMEOUT": "1500000000"}))


def test_two_first_runs_share_one_download_and_later_runs_need_nothing(hub, folder):
    with ThreadPoolExecutor(2) as pool:
        for done in pool.map(lambda _: judgevet(*ARGUMENTS), range(2)):
            assert_verdict(done)
    assert hub.requests.count(("GET", "model.safetensors")) == 1

    hub.requests.clear()
    done = judgevet(*ARGUMENTS, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, hub.requests) == (0, [])
    assert "onnxruntime" in imported
    assert not imported & {"huggingface_hub", "onnx", "scipy", "sklearn", "torch"}
    # With telemetry on, ONNX Runtime would have stored a device id here.
    assert not list((folder / "home").rglob("*onnxruntime*"))


def test_a_run_killed_during_the_download_does_not_spoil_the_next(hub):
    hub.fault = "stall"
    with running("judgevet", *ARGUMENTS, stdin=subprocess.DEVNULL):
        wait_until(hub.stalled.is_set)
    hub.fault = None
    assert_verdict(judgevet(*ARGUMENTS))
    assert not list(Path("cache").rglob("*.partial"))


@pytest.mark.parametrize(("fault", "message"), [("refuse", "cannot download"), ("garble", "checksum")])
def test_a_failed_download_is_one_clear_error_and_the_next_run_works(hub, fault, message):
    hub.fault = fault
    error = failure(judgevet(*ARGUMENTS))
    assert error["kind"] == "unavailable"
    assert message in error["error"]
    hub.fault = None
    assert_verdict(judgevet(*ARGUMENTS))


def test_no_network_is_one_clear_error(hub):
    hub.shutdown()
    hub.server_close()
    assert "check the network" in failure(judgevet(*ARGUMENTS))["error"]


def test_a_home_that_cannot_be_written_names_the_variable_that_helps(hub, folder):
    write(folder / "home", "a file, which stops even root")
    assert "JUDGEVET_CACHE_DIR" in failure(judgevet(*ARGUMENTS, env={"JUDGEVET_CACHE_DIR": ""}))["error"]
    assert_verdict(judgevet(*ARGUMENTS))


def test_a_damaged_cache_is_an_error_and_not_an_answer(hub):
    assert_verdict(judgevet(*ARGUMENTS))
    [weights] = Path("cache").rglob("weights.bin")
    os.truncate(weights, 1_000_000)
    assert "Delete that folder" in failure(judgevet(*ARGUMENTS))["error"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal(hub):
    screen, terminal = os.openpty()
    with running("judgevet", *ARGUMENTS, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=terminal):
        os.close(terminal)
        assert b"this happens once" in os.read(screen, 4096)
    os.close(screen)
