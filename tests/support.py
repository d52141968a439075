"""Real parts for the tests: a scriptable loopback service, and the installed command."""

import contextlib
import io
import json
import os
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
ALL_MODELS = bool(os.environ.get("JUDGEVET_TEST_ALL_MODELS"))
QUESTIONS = {
    "clear": {"type": "noul", "instructions": "Is it clear?"},
    "risk": {"type": "choice", "instructions": "How risky?", "criteria": {"low": None, "high": "dangerous"}},
    "quality": {"type": "score", "instructions": "How good?", "criteria": ["poor", "fair", "good", "great"]},
}
NOUL = {"clear": QUESTIONS["clear"]}
ANSWERS = {
    "clear": {"type": "noul", "noul": 0.85},
    "risk": {"type": "choice", "choice": "low", "confidence": 0.6, "probabilities": {"low": 0.8, "high": 0.2}},
    "quality": {
        "type": "score",
        "score": 2.0,
        "confidence": 0.5,
        "legend": {"0": "poor", "1": "fair", "2": "good", "3": "great"},
        "probabilities": {"0": 0.1, "1": 0.1, "2": 0.5, "3": 0.3},
    },
}


def floor(least, review=None, question="clear"):
    rule = {"question": question, "pass": {"noul": {"min": least}}}
    return {"rules": [rule if review is None else {**rule, "review": {"noul": {"min": review}}}]}


def reply(answers=ANSWERS, **more):
    return {"model": "jev-1.14.0", "usage": {"input_tokens": 12, "output_tokens": 3}, "answers": answers, **more}


def noul_from_state(request):
    """A state that ends in a number is answered with that number."""
    last = str(request.json["state"]).split()[-1]
    return reply({**ANSWERS, "clear": {"type": "noul", "noul": float(last) if last[0] in "01" else 0.85}})


def write(path, value):
    Path(path).write_text(value if isinstance(value, str) else json.dumps(value), encoding="utf-8")
    return str(path)


def write_lines(path, values):
    return write(path, "".join(json.dumps(value) + "\n" for value in values))


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def image_bytes(form="PNG", size=(320, 320), colour="red"):
    from PIL import Image

    Image.new("RGB", size, colour).save(data := io.BytesIO(), form)
    return data.getvalue()


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes
    at: float

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Status:
    code: int
    body: object = ""
    headers: dict = field(default_factory=dict)


DROP = object()


class Service:
    """Plays `script`, then `default`. A step is a reply, a Status, DROP, or a function from the request to one."""

    def __init__(self, tls=None):
        self.script, self.default, self.requests = [], reply(), []
        service = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                headers = {name.lower(): value for name, value in self.headers.items()}
                request = Request(
                    self.path, headers, self.rfile.read(int(headers.get("content-length", 0))), time.time()
                )
                request.wfile = self.wfile
                service.requests.append(request)
                step = service.script.pop(0) if service.script else service.default
                step = step(request) if callable(step) else step
                if step is DROP:
                    self.close_connection = True
                    return
                step = step if isinstance(step, Status) else Status(200, step)
                body = step.body if isinstance(step.body, str | bytes) else json.dumps(step.body)
                body = body.encode() if isinstance(body, str) else body
                self.send_response(step.code)
                for name, value in {
                    "Content-Type": "application/json",
                    "Content-Length": len(body),
                    **step.headers,
                }.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_CONNECT = do_POST

            def log_message(self, *arguments):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 256

            def handle_error(self, *arguments):
                pass  # clients hang up on purpose here

        self._server = Server(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def states(self):
        return [request.json["state"] for request in self.requests]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def judgevet(*arguments, stdin="", env=None, **options):
    command = [BIN / "judgevet", *map(str, arguments)]
    environment = {**os.environ, **(env or {})}
    return subprocess.run(command, input=stdin, capture_output=True, text=True, env=environment, timeout=280, **options)


def failure(done, status=1):
    """The error of a --json run, which must look nothing like a verdict."""
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    (line,) = done.stderr.splitlines()
    return json.loads(line)


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen([BIN / command[0], *map(str, command[1:])], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(*options, env=None):
    """`judgevet serve` on a free port. The process gets its `url`."""
    environment = {**os.environ, **(env or {})}
    with running(
        "judgevet", "serve", "--port", 0, *options, stderr=subprocess.PIPE, text=True, env=environment
    ) as process:
        process.url = process.stderr.readline().split()[-1]
        yield process
