"""What differs between services, and where keys may go."""

import base64
import json
import ssl
import subprocess

import pytest
import trustme
from openai.types import Decision, DecisionCreateParams
from pydantic import TypeAdapter

from judgevet import GatewayConfig, HTTPSystemOneAdapter, JudgevetError, NetworkConfig, RetryPolicy
from judgevet.judge import judge
from judgevet.media import ImageAttachment, ImageEvidence
from judgevet.policy_json import policy_from_json
from tests.support import (
    ANSWERS,
    BIN,
    NOUL,
    QUESTIONS,
    Service,
    Status,
    failure,
    free_port,
    image_bytes,
    is_listening,
    judgevet,
    reply,
    running,
    wait_until,
    write,
)

ASK = ("text", json.dumps(NOUL), "--json")
RED, BLUE = (ImageAttachment(colour, image_bytes(colour=colour), "image/png") for colour in ("red", "blue"))
APART = ImageEvidence([RED, BLUE], {"clear": ["red"], "risk": ["blue"]})
POLICY = policy_from_json(
    {
        "rules": [
            {"question": "clear", "pass": {"noul": {"min": 0.5}}},
            {"question": "risk", "pass": {"choice": "low", "confidence": {"min": 0.3}}},
            {"question": "quality", "pass": {"score": {"min": 1.5}}},
        ]
    }
)


def ask(service, provider, questions=QUESTIONS, **options):
    with HTTPSystemOneAdapter(base_url=service.url, provider=provider) as client:
        return judge(client, "text", questions, **options)


@pytest.mark.parametrize(
    ("provider", "url", "model"),
    [
        ("openrouter", "https://openrouter.ai/api/v1/systemone", "jev-latest"),
        ("vercel", "https://ai-gateway.vercel.sh/typesafe/v1/systemone", "typesafe-ai/jev"),
        ("ollama", "http://localhost:11434/v1/systemone", "nimble"),
        ("llamacpp", "http://127.0.0.1:8080/v1/systemone", "jev-latest"),
        ("openai", "https://api.openai.com/v1/decisions", "gpt-6-luna"),
    ],
)
def test_other_providers_have_their_own_defaults(service, provider, url, model):
    shown = json.loads(judgevet(*ASK, "--provider", provider, "--dry-run", env={"TYPESAFE_DEFAULT_MODEL": "x"}).stdout)
    assert (shown["url"], shown["request"]["model"]) == (url, model)


@pytest.mark.parametrize("left_out", [{}, {"confidence": 0, "probabilities": {}}])
def test_a_value_left_out_is_an_error_only_for_a_rule_that_needs_it(service, left_out):
    service.default = reply({**ANSWERS, "risk": {"type": "choice", "choice": "low", **left_out}})
    assert ask(service, "vercel").response.answers["risk"].confidence is None
    with pytest.raises(JudgevetError, match="left out"):
        ask(service, "vercel", policy=POLICY)


@pytest.mark.parametrize(
    "questions",
    [
        {str(number): NOUL["clear"] for number in range(65)},
        {"q": {"type": "choice", "criteria": dict.fromkeys(map(str, range(27)))}},
        {"q": {"type": "score", "criteria": ["low", {"means": "high"}]}},
        {"q": {"type": "choice", "criteria": {"a": None, " ": None}}},
    ],
)
def test_a_services_limits_are_checked_before_sending(service, questions):
    with pytest.raises(JudgevetError, match="beyond this service's limits"):
        ask(service, "ollama", questions)
    assert not service.requests


@pytest.mark.parametrize("provider", ["ollama", "llamacpp"])
def test_local_servers_get_instructions_and_no_null_side_of_a_noul(service, provider):
    questions = {
        "clear": {"type": "noul", "criteria": {"true": "Plain", "false": None}},
        "risk": {**QUESTIONS["risk"], "instructions": " "},
        "quality": {**QUESTIONS["quality"], "instructions": None},
    }
    ask(service, provider, questions)
    sent = service.requests[0].json["questions"]
    assert sent == {
        "clear": {
            "type": "noul",
            "instructions": "Is this true or false, as the criteria describe them?",
            "criteria": {"true": "Plain"},
        },
        "risk": {**QUESTIONS["risk"], "instructions": "Which option fits best?"},
        "quality": {**QUESTIONS["quality"], "instructions": "Which level fits best?"},
    }
    dry_run = judgevet("text", json.dumps(questions), "--provider", provider, "--dry-run", "--json")
    assert json.loads(dry_run.stdout)["request"]["questions"] == sent


@pytest.mark.parametrize(("count", "status"), [(8, 0), (9, 1)])
def test_a_dry_run_knows_how_many_images_llamacpp_takes(folder, count, status):
    (folder / "red.png").write_bytes(RED.data)
    images = [{"id": str(number), "path": "red.png", "media_type": "image/png"} for number in range(count)]
    manifest = write("images.json", {"images": images, "by_question": {"clear": [image["id"] for image in images]}})
    done = judgevet(*ASK, "--provider", "llamacpp", "--evidence-file", manifest, "--dry-run")
    assert (done.returncode, "the limit is 8" in done.stderr) == (status, status == 1)


def test_each_question_sees_only_its_own_assets(service):
    ask(service, "typesafe", evidence=APART)
    (request,) = service.requests
    seen = {
        name: [
            base64.b64decode(a["data_base64"])
            for ref, a in request.json["assets"].items()
            if ref in json.dumps(question)
        ]
        for name, question in request.json["questions"].items()
    }
    assert seen == {"clear": [RED.data], "risk": [BLUE.data], "quality": []}
    assert request.headers["typesafe-danger-zone-images"] == "true"


@pytest.mark.parametrize(
    ("provider", "image", "says"),
    [
        ("typesafe", ImageAttachment("a", image_bytes("JPEG", (100, 400)), "image/jpeg"), "100 by 400"),
        ("typesafe", ImageAttachment("a", image_bytes()[:10], "image/png"), "damaged"),
        ("typesafe", ImageAttachment("a", image_bytes("WEBP"), "image/webp"), "takes image/jpeg, image/png"),
        ("vercel", ImageAttachment("a", image_bytes(), "image/png"), "takes no images"),
    ],
)
def test_images_that_a_service_cannot_take_are_refused(service, provider, image, says):
    with pytest.raises(JudgevetError, match=says):
        ask(service, provider, evidence=ImageEvidence([image], {"clear": ["a"]}))


@pytest.mark.parametrize(("provider", "prefix"), [("ollama", ""), ("llamacpp", "data:image/png;base64,")])
def test_shared_images_must_be_the_same_for_all_questions(service, provider, prefix):
    with pytest.raises(JudgevetError, match="every image to every question"):
        ask(service, provider, evidence=APART)
    ask(service, provider, evidence=ImageEvidence([RED], dict.fromkeys(QUESTIONS, ("red",))))
    assert [request.json["images"] for request in service.requests] == [[prefix + base64.b64encode(RED.data).decode()]]


def decision(first):
    shares = [{"value": "low", "probability": 0.8}, {"value": "high", "probability": 0.2}]
    levels = [{"value": n, "label": "x", "probability": share} for n, share in enumerate([0.1, 0.1, 0.5, 0.3])]
    details = {
        "input_tokens_details": {"cache_write_tokens": 0, "cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    answers = [
        first,
        {"type": "choice", "name": "risk", "choice": "low", "confidence": 0.6, "probabilities": shares},
        {"type": "score", "score": 2.0, "confidence": 0.5, "probabilities": levels},
    ]
    usage = {"input_tokens": 12, "output_tokens": 3, "total_tokens": 15, **details}
    return Decision.model_validate({"model": "jev-1.14.0", "answers": answers, "usage": usage}).model_dump()


def test_openai_translation_fits_the_sdks_types_and_gives_the_same_judgment(service):
    expected = ask(service, "typesafe", policy=POLICY).to_json()
    service.default = decision({"type": "predicate", "name": "clear", "probability": 0.85})
    questions = {**QUESTIONS, "clear": {**NOUL["clear"], "criteria": {"true": {"means": "plain"}}}}
    assert ask(service, "openai", questions, policy=POLICY, evidence=APART).to_json() == expected
    sent = service.requests[1].json
    adapter = TypeAdapter(DecisionCreateParams)
    # The SDK's types are lazy iterables, so they are checked only as they are written out again.
    assert json.loads(adapter.dump_json(adapter.validate_python(sent), warnings=False)) == sent
    assert "plain" in sent["questions"][0]["instructions"][0]["text"]
    assert [json.dumps(question).count("data:image/png") for question in sent["questions"]] == [1, 1, 0]


@pytest.mark.parametrize("first", [{"type": "refusal"}, {"type": "predicate", "name": "risk", "probability": 1}])
def test_an_openai_refusal_or_misplaced_answer_is_no_verdict(service, first):
    service.default = decision(first)
    with pytest.raises(JudgevetError, match="no verdict"):
        ask(service, "openai")


@pytest.fixture
def other():
    running = Service()
    yield running
    running.close()


@pytest.mark.parametrize("provider", ["typesafe", "openrouter", "ollama"])
def test_a_vendors_key_and_headers_do_not_follow_another_base_url(service, other, provider):
    secrets = {"JEV_API__HEADERS": '{"x-team": "secret"}', "OPENROUTER_API_KEY": "secret", "JEV_API__KEY": "secret"}
    assert judgevet(*ASK, "--provider", provider, "--base-url", other.url, env=secrets).returncode == 0
    assert "secret" not in str(other.requests[0].headers)
    judgevet(*ASK, "--provider", provider, "--base-url", other.url, "--api-key-file", write("key", "given\n"))
    assert other.requests[1].headers["authorization"] == "Bearer given"


def test_a_provider_sends_its_own_key_to_the_url_in_its_own_variable(service, other):
    judgevet(*ASK, "--provider", "openrouter", env={"OPENROUTER_BASE_URL": other.url, "OPENROUTER_API_KEY": "or-key"})
    assert (other.requests[0].headers["authorization"], service.requests) == ("Bearer or-key", [])


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"base_url": "https://gateway.invalid"}, "no API key for gateway.invalid"),
        ({"base_url": "https://api.typesafe.ai.gateway.invalid"}, "no API key for"),
        ({"base_url": "http://gateway.invalid", "api_key": "k"}, "must start with https"),
        ({"base_url": "http://127.0.0.1.gateway.invalid"}, "must start with https"),
        ({"base_url": "https://user:PRIVATE@gateway.invalid"}, "no user name"),
        ({"base_url": "gateway.invalid"}, "must look like"),
        ({"api_key": "PRIVATE key"}, "holds a space"),
        ({"timeout_seconds": 0}, "above 0"),
        ({"network": NetworkConfig(ca_bundle="missing.pem")}, "CA bundle"),
        ({"network": NetworkConfig(proxy="::PRIVATE")}, "proxy must be"),
    ],
)
def test_unsafe_settings_are_refused_when_the_client_is_made(service, options, says):
    with pytest.raises(ValueError, match=says) as raised:
        HTTPSystemOneAdapter(**options)
    assert "PRIVATE" not in str(raised.value)


def test_prefixed_variables_come_first_and_blank_ones_are_unset(service, other):
    settings = {
        "BASE_URL": other.url,
        "KEY": " ",
        "KEY_FILE": write("key", "from-file\r\n"),
        "DEFAULT_MODEL": "pinned",
        "AUTH_HEADER": "X-Key",
        "AUTH_SCHEME": "Token",
        "HEADERS": '{"X-Team": "blue"}',
    }
    judgevet(*ASK, env={f"JEV_API__{name}": value for name, value in settings.items()})
    (request,) = other.requests
    assert (request.headers["x-key"], request.headers["x-team"], request.json["model"]) == (
        "Token from-file",
        "blue",
        "pinned",
    )
    assert "authorization" not in request.headers


def test_no_repr_shows_a_secret(service):
    gateway, network = GatewayConfig(headers={"x-token": "secret"}), NetworkConfig("http://me:secret@127.0.0.1:1")
    assert "secret" not in repr((gateway, network, HTTPSystemOneAdapter(gateway=gateway, network=network)))


def test_proxy_variables_apply_except_to_loopback(service, other):
    other.default = Status(502)
    proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), other.url)
    settings = {**proxies, "NO_PROXY": "", "no_proxy": "", "JEV_API__MAX_ATTEMPTS": "1"}
    assert (judgevet(*ASK, env=settings).returncode, other.requests) == (0, [])
    failure(judgevet(*ASK, "--base-url", "https://gateway.invalid", "--api-key", "secret", env=settings))
    assert [request.path for request in other.requests] == ["gateway.invalid:443"]
    assert "secret" not in str(other.requests[0].headers)


def test_tls_is_verified_and_a_private_ca_can_be_trusted(folder):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    trustme.CA().cert_pem.write_to_path("ca.pem")
    authority.cert_pem.write_to_path("ca.pem", append=True)
    secure = Service(context)
    assert failure(judgevet(*ASK, "--base-url", secure.url, env={"VERIFY": "0"}))["kind"] == "tls"
    assert judgevet(*ASK, "--base-url", secure.url, env={"JEV_API__CA_BUNDLE": "ca.pem"}).returncode == 0
    secure.close()


def mock_judgment(*options):
    port = free_port()
    with running("jevcompat", "mock", "--port", port, *options, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        wait_until(lambda: is_listening(port))
        with HTTPSystemOneAdapter("key", f"http://127.0.0.1:{port}", retry=RetryPolicy(1)) as client:
            return judge(
                client,
                "A good text",
                {**QUESTIONS, "risk": {**QUESTIONS["risk"], "criteria": {"low": None, "Hïgh": None, "mid": None}}},
                policy=POLICY,
            )


@pytest.fixture(scope="module")
def healthy():
    return mock_judgment("--key", "key")


FAULTS = subprocess.run([BIN / "jevcompat", "mock", "--list-faults"], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("fault", [line.split()[0] for line in FAULTS.splitlines()])
def test_every_fault_of_an_independent_mock_gives_the_right_answers_or_an_error(healthy, fault):
    try:
        judgment = mock_judgment("--fault", fault)
    except JudgevetError as error:
        judgment = error.kind
    if isinstance(judgment, str):
        assert judgment in ("response", "endpoint", "auth", "request")
    elif not fault.endswith("-leaks"):  # these are sound answers from what is in effect another model
        assert judgment.report.rules[0] == healthy.report.rules[0]
        assert judgment.response.answers["risk"].probabilities == healthy.response.answers["risk"].probabilities
        assert judgment.response.answers["quality"].score == pytest.approx(
            healthy.response.answers["quality"].score, abs=0.07
        )
        assert judgment.result == healthy.result
