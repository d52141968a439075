import json
from contextlib import contextmanager

import pytest
from typer.testing import CliRunner

from judgevet import ChoiceAnswer, NoulAnswer, SystemOneResponse, Usage
from judgevet.adapters.inbound.cli import create_cli_app
from judgevet.media import ImageAttachment, ImageEvidence, MediaCapabilities, MissingEvidenceError, judge_with_images
from judgevet.providers import ProviderCapabilityError, ProviderTransportError, provider_scope
from judgevet.testing import FakeMediaSystemOnePort, FakeSystemOnePort
from tests.support import NOUL, failure, floor, image_bytes, judgevet, write, write_lines

GATE = ["text", "--questions-file", "q.json", "--policy", "p.json", "--json"]
SURE = {"clear": NoulAnswer(0.9)}


def run(arguments=GATE, **selection):
    done = CliRunner().invoke(create_cli_app(**selection), arguments)
    done.returncode = done.exit_code
    return done


def owning(port, events):
    @contextmanager
    def factory():
        events.append("open")
        try:
            yield port
        except Exception:
            pass  # a careless provider swallows errors
        finally:
            events.append("close")

    return factory


def test_each_app_keeps_its_own_provider_and_reads_no_hosted_setting(service, monkeypatch):
    for name in ("TIMEOUT_SECONDS", "SPEND_MAX_ATTEMPTS", "MAX_ATTEMPTS", "DEFAULT_MODEL", "AUDIT_PATH"):
        monkeypatch.setenv(f"JEV_API__{name}", "no/such value")
    ports = [FakeSystemOnePort(answers={"clear": NoulAnswer(value)}) for value in (0.9, 0.1)]
    apps = [create_cli_app(port=port) for port in ports]
    results = [CliRunner().invoke(app, GATE) for app in apps]
    assert [result.exit_code for result in results] == [0, 3]
    assert json.loads(results[0].stdout)["usage"] == {"input_tokens": None, "output_tokens": None}
    ((state, questions, model),) = ports[0].calls
    assert (state, questions["clear"].instructions, model) == ("text", "Is it clear?", "jev-latest")
    assert not service.requests


@pytest.mark.parametrize(
    ("port", "status"),
    [
        (FakeSystemOnePort(answers=SURE), 0),
        (FakeSystemOnePort(answers={"clear": NoulAnswer(0.1)}), 3),
        (FakeSystemOnePort(answers={"clear": ChoiceAnswer("a")}), 1),
        (FakeSystemOnePort(error=ProviderTransportError("down")), 1),
        (FakeSystemOnePort(error=RuntimeError("PRIVATE")), 1),
        (FakeSystemOnePort(error=SystemExit(0)), 1),
    ],
)
@pytest.mark.parametrize("command", ["gate", "batch"])
def test_an_owned_provider_is_closed_once_after_any_outcome(folder, port, status, command):
    events = []
    batch = ["batch", write_lines("in.jsonl", [{"state": "a"}, {"state": "b"}]), "--output", "out.jsonl", *GATE[1:]]
    done = run(GATE if command == "gate" else batch, provider_factory=owning(port, events))
    assert (done.exit_code, events) == (status, ["open", "close"])
    assert "PRIVATE" not in done.output
    if status == 1 and command == "gate":
        failure(done)


def test_a_failed_cleanup_leaves_no_verdict(folder):
    @contextmanager
    def factory():
        yield FakeSystemOnePort(answers=SURE)
        raise ProviderTransportError("could not close")

    assert failure(run(provider_factory=factory))["error"] == "could not close"


def test_input_is_checked_before_the_provider_is_acquired(folder):
    events = []
    factory = owning(FakeSystemOnePort(), events)
    rows = write_lines("in.jsonl", [{"state": "a", "expected": {"clear": "maybe"}}])
    assert run(["batch", rows, "--output", "out.jsonl", *GATE[1:]], provider_factory=factory).exit_code == 1
    assert run([*GATE, "--dry-run"], provider_factory=factory).exit_code == 0
    write("p.json", floor(7))
    assert run(provider_factory=factory).exit_code == 1
    assert events == []


@pytest.mark.parametrize("option", ["--provider", "--base-url", "--api-key"])
def test_hosted_options_are_usage_errors(folder, option):
    assert failure(run([*GATE, option, "x"], port=FakeSystemOnePort()), 2)["kind"] == "usage"


def test_both_selections_are_refused():
    with pytest.raises(ValueError, match="not both"):
        create_cli_app(port=FakeSystemOnePort(), provider_factory=owning(None, []))
    with pytest.raises(ValueError, match="exactly one"), provider_scope():
        pass


@pytest.mark.parametrize(
    "returned", [None, {"answers": SURE}, SystemOneResponse("m", Usage(), {}), SystemOneResponse("", Usage(), SURE)]
)
def test_a_reply_that_is_no_answer_exits_1_even_without_a_policy(folder, returned):
    port = type("Port", (), {"system_one": lambda *_: returned})()
    assert failure(run(["text", json.dumps(NOUL), "--json"], port=port))["kind"] == "response"


PLUGIN = """
from judgevet import NoulAnswer, SystemOneResponse, Usage
class Mine:
    def system_one(self, state, questions, model):
        return SystemOneResponse("mine-" + model, Usage(), {name: NoulAnswer(0.9) for name in questions})
instance, twin = Mine(), Mine()
"""


@pytest.mark.parametrize("name", ["plugin:Mine", "plugin:instance", "mine"])
def test_third_parties_add_providers(folder, name):
    write("plugin.py", PLUGIN)
    (folder / "mine-1.0.dist-info").mkdir()
    write("mine-1.0.dist-info/METADATA", "Name: mine\nVersion: 1.0\n")
    write("mine-1.0.dist-info/entry_points.txt", "[judgevet.providers]\nmine = plugin:Mine\n")
    done = judgevet(*GATE, "--provider", name, "--model", "v2", env={"PYTHONPATH": "." if name == "mine" else ""})
    assert json.loads(done.stdout)["model"] == "mine-v2"


def test_a_provider_may_be_annotated_with_a_type_that_it_does_not_import(folder):
    write("plugin.py", f"{PLUGIN}\ndef make(model: NotImported | None = None):\n    return Mine()\n")
    done = judgevet(*GATE, "--provider", "plugin:make", "--model", "v2")
    assert json.loads(done.stdout)["model"] == "mine-v2"


def test_a_cache_tells_two_providers_of_one_class_apart(folder):
    write("plugin.py", PLUGIN)
    runs = [
        judgevet(*GATE[:-1], "--provider", f"plugin:{name}", "--cache", "c.db") for name in ("instance", "twin", "twin")
    ]
    assert ["from the cache" in done.stdout for done in runs] == [False, False, True]


def manifest(folder, **changes):
    (folder / "evidence").mkdir(exist_ok=True)
    (folder / "evidence/a.png").write_bytes(image_bytes())
    (folder / "outside.png").write_bytes(image_bytes())
    image = {"id": "a", "path": "a.png", "media_type": "image/png", **changes.pop("image", {})}
    content = {"images": [image], "by_question": {"clear": ["a"]}, "required": ["clear"], **changes}
    return [*GATE, "--evidence-file", write("evidence/m.json", content)]


def test_images_reach_a_media_provider(folder):
    port = FakeMediaSystemOnePort(answers=SURE)
    assert run(manifest(folder), port=port).exit_code == 0
    assert [image.data for image in port.evidence[0].images_for("clear")] == [image_bytes()]


def test_a_declared_label_for_too_little_evidence_is_a_judgment(folder):
    write("q.json", {"clear": {"type": "choice", "criteria": {"ok": None, "insufficient_evidence": None}}})
    write("p.json", {"rules": [{"question": "clear", "pass": {"choice": "ok"}}]})
    port = FakeMediaSystemOnePort(answers={"clear": ChoiceAnswer("insufficient_evidence")})
    arguments = manifest(folder)
    assert run(arguments, port=port).exit_code == 3
    assert run(arguments[:3] + arguments[5:], port=port).exit_code == 0


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"images": [], "by_question": {}}, "requires an image"),
        ({"by_question": {}, "required": []}, "no question uses"),
        ({"by_question": {"clear": ["a", "b"]}}, "not among the images"),
        ({"by_question": {"clear": ["a"], "other": ["a"]}}, "not one of the questions"),
        ({"image": {"media_type": "image/jpeg"}}, "is not image/jpeg"),
        ({"image": {"media_type": "image/gif"}}, "media_type must be"),
        ({"image": {"path": "../outside.png"}}, "in the manifest's folder"),
        ({"image": {"path": "https://example.invalid/a.png"}}, "relative path"),
        ({"image": {"path": "b.png"}}, "names no file"),
        ({"image": {"path": "b" * 300}}, "names no file"),
    ],
)
def test_bad_evidence_is_refused_before_acquisition(folder, changes, says):
    events = []
    error = failure(run(manifest(folder, **changes), provider_factory=owning(FakeMediaSystemOnePort(), events)))
    assert says in error["error"]
    assert events == []


def test_images_never_fall_back_to_text_but_empty_evidence_is_a_text_call(folder):
    port = FakeSystemOnePort(answers=SURE)
    assert failure(run(manifest(folder), port=port))["kind"] == "capability"
    assert port.calls == []
    assert run(manifest(folder, images=[], by_question={}, required=[]), port=port).exit_code == 0


@pytest.mark.parametrize(
    "offer",
    [
        MediaCapabilities(["image/jpeg"]),
        MediaCapabilities(["image/png"], max_images=1),
        MediaCapabilities(["image/png"], max_image_bytes=10),
        MediaCapabilities(["image/png"], max_total_bytes=len(image_bytes())),
    ],
)
def test_a_providers_own_limits_are_kept(offer):
    port = FakeMediaSystemOnePort()
    port.offer = offer
    evidence = ImageEvidence(
        [ImageAttachment(name, image_bytes(), "image/png") for name in "ab"], {"clear": ["a", "b"]}
    )
    with pytest.raises(ProviderCapabilityError):
        judge_with_images(port, "text", NOUL, "m", evidence=evidence)
    with pytest.raises(MissingEvidenceError):
        judge_with_images(port, "text", NOUL, "m", evidence=ImageEvidence([], {}, ["clear"]))
    assert port.calls == []
