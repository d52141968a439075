import json
import os
import pty
import subprocess

import pytest

from judgevet import __version__
from judgevet.adapters.inbound.cli.commands import COMMANDS
from tests.support import ANSWERS, BIN, NOUL, QUESTIONS, failure, floor, judgevet, reply, write

GATE = ("--questions-file", "q.json", "--policy", "p.json")


def test_json_output_has_the_documented_shape(service):
    write("q.json", QUESTIONS)
    done = judgevet("Some text", *GATE, "--json")
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == {
        **reply({name: {"name": name, **answer} for name, answer in ANSWERS.items()}),
        "policy": {
            "result": "pass",
            "rules": [{"question": "clear", "pass": True, "detail": "noul 0.85 >= 0.8 -> pass"}],
        },
    }
    (request,) = service.requests
    assert request.json == {"model": "jev-latest", "state": "Some text", "questions": QUESTIONS}
    assert (request.path, request.headers["authorization"]) == ("/v1/systemone", "Bearer sk-secret-key")


@pytest.mark.parametrize(("policy", "status", "result"), [(floor(0.9), 3, "fail"), (floor(0.9, 0.8), 4, "review")])
def test_an_unmet_policy_keeps_the_answers_and_leaves_stderr_empty(service, policy, status, result):
    write("p.json", policy)
    done = judgevet("text", *GATE, "--json")
    output = json.loads(done.stdout)
    assert (done.returncode, done.stderr, output["policy"]["result"]) == (status, "", result)
    assert output["answers"]["clear"]["noul"] == 0.85
    assert output["policy"]["rules"][0]["pass"] is False


def test_without_a_policy_a_low_answer_exits_0(service):
    service.default = reply({"clear": {"type": "noul", "noul": 0}})
    done = judgevet("text", json.dumps(NOUL), "--json")
    assert (done.returncode, list(json.loads(done.stdout))) == (0, ["model", "usage", "answers"])


@pytest.mark.parametrize(
    ("value", "shown"),
    [(0.58, "noul 0.58 >= 0.8  (short by 0.22)"), (0.79996, "noul 0.79996 >= 0.8  (short by 4e-05)")],
)
def test_human_output_shows_the_margin_on_stderr(service, value, shown):
    service.default = reply({"clear": {"type": "noul", "noul": value}})
    done = judgevet("text", *GATE)
    assert done.returncode == 3
    assert "###" in done.stdout
    assert "Policy" not in done.stdout
    assert "Policy: FAIL" in done.stderr
    assert shown in done.stderr
    assert "\x1b" not in done.stdout + done.stderr


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_but_never_a_users_escape_codes(service, no_color):
    name = "\x1b]0;owned\x07"
    write("q.json", {name: NOUL["clear"]})
    service.default = reply({name: ANSWERS["clear"]})
    ours, theirs = pty.openpty()
    environment = {**os.environ, "NO_COLOR": no_color, "TERM": "xterm"}
    subprocess.run([BIN / "judgevet", "text", "--questions-file", "q.json"], stdout=theirs, env=environment, check=True)
    shown = os.read(ours, 10_000).decode()
    assert ("\x1b[" in shown) == (not no_color)
    assert name not in shown


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        ("text",),
        ("--questions-file", "q.json"),
        ("text", "--state-file", "q.json", "--questions-file", "q.json"),
        ("text", "{}", "--questions-file", "q.json"),
        ("text", *GATE, "--policy=p.json"),
        ("--state-file", "q.json", "--state-file", "p.json", *GATE),
        ("--state-file", "-", "--questions-file", "-"),
        ("-", *GATE),
        ("--PRIVATE is how it starts", *GATE),
        ("text", json.dumps(NOUL), "PRIVATE"),
        ("text", *GATE, "--provider", ""),
        ("text", *GATE, "--provider", "lcoal"),
        ("text", *GATE, "--provider", "local", "--base-url", "http://127.0.0.1:1"),
        ("text", *GATE, "--windows", "any"),
        ("--version", *GATE),
    ],
)
def test_usage_errors_exit_2_before_any_request(service, arguments):
    error = failure(judgevet(*arguments, "--json"), 2)
    assert (error["kind"], service.requests) == ("usage", [])
    assert "PRIVATE" not in error["error"]


@pytest.mark.parametrize("name", [*COMMANDS, "--help", "--version", "--show-completion"])
@pytest.mark.parametrize("rest", [GATE, (json.dumps(NOUL),), (json.dumps(NOUL), "--policy", "p.json")])
def test_a_state_that_spells_a_command_never_exits_0(service, name, rest):
    assert judgevet(name, *rest).returncode in (1, 2)


@pytest.mark.parametrize(
    "content", [None, "{PRIVATE", '{"rules": [{"question": "PRIVATE", "pass": {"noul": {"min": 1}}}]}']
)
def test_a_policy_error_names_neither_path_nor_contents(service, content):
    if content:
        write("PRIVATE.json", content)
    error = failure(judgevet("text", "--questions-file", "q.json", "--policy", "PRIVATE.json", "--json"))
    assert error["error"].startswith("--policy: ")
    assert "PRIVATE" not in error["error"]
    assert not service.requests


def test_an_empty_policy_option_is_not_the_absence_of_a_policy(service):
    assert failure(judgevet("text", "--questions-file", "q.json", "--policy", "", "--json"))["kind"] == "input"


@pytest.mark.parametrize(
    ("text", "options", "sent"),
    [
        ("[URGENT] help\r\n", (), rb'"[URGENT] help\r\n"'),
        ("{name} wrote", (), b'"{name} wrote"'),
        ("42", (), b'"42"'),
        ('{"b": 19.90, "a": [1e5, 0.1234567890123456789012]}', (), b'{"b":19.90,"a":[1e5,0.1234567890123456789012]}'),
        ('{"a": "first", "a": "second"}', (), rb'"{\"a\": \"first\", \"a\": \"second\"}"'),
        ("[1]", ("--state-format", "text"), b'"[1]"'),
    ],
)
def test_nothing_in_a_state_is_lost(service, text, options, sent):
    assert judgevet("--state-file", "-", *GATE, *options, stdin=text).returncode == 0
    assert b'"state":' + sent + b"," in service.requests[0].body


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_with_a_byte_order_mark_read_as_clean_ones(service, folder, encoding):
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    for name, text in {
        "s.txt": "Grüße",
        "q.json": json.dumps(NOUL),
        "p.json": json.dumps(floor(0.8), indent=1),
    }.items():
        (folder / name).write_bytes((mark + text.replace("\n", "\r\n")).encode(encoding))
    assert judgevet("--state-file", "s.txt", *GATE).returncode == 0
    assert service.states == ["Grüße"]


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("s.txt", b"", "empty"),
        ("s.txt", b"\xef\xbb\xbf \r\n", "empty"),
        ("s.txt", "Grüße".encode("cp1252"), "--encoding"),
        ("s.txt", "text".encode("utf-16-le"), "NUL"),
        ("s.json", b'{"PRIVATE": ', "not valid JSON"),
        pytest.param("s.txt", b"[" * 65 + b"]" * 65, "nested", id="deep"),
        pytest.param("s.txt", b"x" * (32 * 2**20 + 1), "32 MiB", id="large"),
    ],
)
def test_an_unusable_state_is_refused(service, folder, name, content, says):
    (folder / name).write_bytes(content)
    message = failure(judgevet("--state-file", name, *GATE, "--json"))["error"]
    assert message.startswith("--state-file: ")
    assert says in message
    assert "PRIVATE" not in message


def test_another_code_page_is_read_when_named(service, folder):
    (folder / "s.txt").write_bytes("Grüße €".encode("cp1252"))
    judgevet("--state-file", "s.txt", *GATE, "--encoding", "windows-1252")
    assert service.states == ["Grüße €"]


def test_a_dry_run_needs_no_key_and_no_state(folder):
    shown = json.loads(judgevet("text", *GATE, "--dry-run", "--json").stdout)
    assert shown["request"] == {"model": "jev-latest", "state": "text", "questions": NOUL}
    assert shown["url"] == "https://api.typesafe.ai/v1/systemone"
    assert judgevet(*GATE, "--dry-run").returncode == 0
    write("p.json", floor(2))
    assert judgevet(*GATE, "--dry-run").returncode == 1


def test_with_no_key_the_error_names_the_variable_and_the_local_provider(folder):
    message = failure(judgevet("text", *GATE, "--json", env={"KEY": "stray", "BASE_URL": "http://127.0.0.1:1"}))[
        "error"
    ]
    assert "TYPESAFE_API_KEY" in message
    assert "--provider local" in message


@pytest.mark.parametrize("sink", ["full disk", "closed pipe"])
def test_a_pass_that_cannot_be_printed_exits_1(service, sink):
    reader, output = os.pipe()
    os.close(reader)
    if sink == "full disk":
        output = os.open("/dev/full", os.O_WRONLY)
    done = subprocess.run([BIN / "judgevet", "text", *GATE, "--json"], stdout=output, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, json.loads(done.stderr)["kind"]) == (1, "output")


def test_a_gate_loads_nothing_heavy(service):
    loaded = judgevet("text", *GATE, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert "pyreqwest" in loaded
    assert not {"pydantic", "rich", "asyncio", "sqlite3", "numpy", "ssl"} & set(loaded)


def test_version_help_and_completion(folder):
    assert judgevet("--version").stdout == f"judgevet {__version__}\n"
    assert all(f"judgevet {name}" in judgevet(name, "--help").stdout for name in COMMANDS)
    for words, expected in {"judgevet --state-fi": "--state-file", "judgevet batch --conc": "--concurrency"}.items():
        asking = {"_JUDGEVET_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        assert judgevet(env=asking).stdout.split() == [expected]
