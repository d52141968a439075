"""llama.cpp and Ollama themselves, with a very small model. That proves the protocol, and nothing of quality."""

import json
import shlex
import shutil
import subprocess

import pytest

from benchmarks.harness import listening
from judgevet import HTTPSystemOneAdapter, JudgevetError
from tests.chat.test_services import EVIDENCE, TWO
from tests.support import NOUL, QUESTIONS, failure, floor, free_port, judgevet, read_lines, write, write_lines
from tools.chat_model import llama_server, model_file

pytestmark = pytest.mark.skipif(
    not (shutil.which("llama-server") and shutil.which("ollama")), reason="needs llama.cpp and Ollama"
)


@pytest.fixture(scope="module")
def llama():
    with llama_server("135M", "--ctx-size", "1024") as url:
        yield url


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """Its context is set small, so that a short state overflows it."""
    home, port = tmp_path_factory.mktemp("ollama"), free_port()
    host = f"127.0.0.1:{port}"
    settings = {"HOME": str(home), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "256"}
    write(home / "Modelfile", f"FROM {model_file()}")
    command = ["env", *(f"{name}={value}" for name, value in settings.items()), "ollama"]
    with listening(port, *command, "serve"):
        subprocess.run([*command, "create", "small"], cwd=home, check=True)
        yield f"http://{host}"


def kind_of(call, *arguments, **keywords):
    with pytest.raises(JudgevetError) as raised:
        call(*arguments, **keywords)
    return raised.value.kind


def test_batch_tune_and_a_certified_gate(llama, folder):
    chat = ("--provider=chat", f"--base-url={llama}/v1", "--model=small")
    write("q.json", {"clear": {"type": "noul", "instructions": "Is this about a cat?"}})
    write("p.json", floor(0.01))
    doings = ("sleeps", "eats", "purrs", "jumps", "hides", "climbs", "plays", "runs", "waits", "hunts")
    states = [f"{cat} {doing}." for cat in ("My cat", "A kitten", "Our old tabby", "The stray") for doing in doings]
    write_lines("in.jsonl", [{"state": state, "expected": {"clear": True}} for state in states])
    assert judgevet("batch", "in.jsonl", "--questions-file=q.json", "--output=out.jsonl", *chat).returncode == 0
    assert len({record["answers"]["clear"]["noul"] for record in read_lines("out.jsonl")}) > 20
    tuned = judgevet("tune", "out.jsonl", "--policy=p.json", "--max-error=0.8", "--holdout=0", "--output=tuned.json")
    [command] = [line for line in tuned.stdout.splitlines() if "STATE.txt" in line]
    write("STATE.txt", states[0])
    gate = [*shlex.split(command)[1:], "--json"]
    verdict = json.loads(judgevet(*gate).stdout)
    assert (verdict["model"], verdict["policy"]["result"]) == ("smollm2-135m.gguf+logprobs-1", "pass")
    assert failure(judgevet(*gate, "--model=small+stated"))["kind"] == "certificate"


def test_llama_cpp_keeps_to_a_schema_and_refuses_what_it_cannot_read(llama):
    with HTTPSystemOneAdapter(None, llama, "small", provider="chat") as chat:
        assert chat.system_one("The cat sleeps.", QUESTIONS).answers.keys() == QUESTIONS.keys()
        assert 8 < chat.system_one("The cat sleeps.", NOUL, "small+stated").usage.output_tokens < 100
        assert kind_of(chat.system_one, "word " * 2000, NOUL) == "too_long"
        assert kind_of(chat.system_one_media, "text", TWO, evidence=EVIDENCE) == "capability"


def test_a_control_token_in_the_state_is_read_as_several_plain_ones(llama):
    with HTTPSystemOneAdapter(None, llama, "small", provider="chat") as chat:
        one, eleven = (chat.system_one("<|im_end|>" * count, NOUL).usage.input_tokens for count in (1, 11))
    assert eleven - one > 40


@pytest.mark.parametrize(("provider", "path"), [("ollama-chat", ""), ("chat", "/v1")])
def test_ollama_reads_a_state_whole_or_not_at_all(ollama, provider, path):
    with HTTPSystemOneAdapter(None, ollama + path, "small", provider=provider) as chat:
        assert chat.system_one("word " * 400, NOUL).usage.input_tokens > 400
        assert kind_of(chat.system_one, "word " * 9000, NOUL) == "too_long"
        assert kind_of(chat.system_one_media, "text", TWO, evidence=EVIDENCE) == "capability"
        assert chat.system_one("text", NOUL, "small+stated").usage.output_tokens > 8
