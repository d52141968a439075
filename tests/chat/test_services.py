"""Each chat service's request, and each of its catches."""

import asyncio
import json

import anthropic
import ollama
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter

from judgevet import AsyncHTTPSystemOneAdapter, HTTPSystemOneAdapter, JudgevetError, Noul
from judgevet.media import ImageAttachment, ImageEvidence
from tests.chat.replies import YES, ask, claude_reply, client, completion, ollama_reply, prompt_of, refusal
from tests.support import NOUL, Status, failure, image_bytes, judgevet

STATED = '{"yes": 0.9, "no": 0.1}'
TWO = {"first": Noul(instructions="Is it red?"), "second": Noul(instructions="Is it polite?")}
RED = ImageAttachment("red", image_bytes(), "image/png")
EVIDENCE = ImageEvidence([RED], {"first": ["red"]})


def fits(shape, body):
    """The SDK's types check a list only as it is read, and let unknown keys by."""
    adapter = TypeAdapter(shape)
    for message in adapter.validate_python(body)["messages"]:
        assert list(message["content"])
    return body.keys() <= shape.__annotations__.keys()


def error_of(service, *script, **options):
    with pytest.raises(JudgevetError) as raised:
        ask(service, *script, **options)
    return raised.value


def images_sent(service, reply, **options):
    service.default = reply
    with client(service, **options) as chat:
        chat.system_one_media("text", TWO, evidence=EVIDENCE)
    return [request.body.count(b"iVBOR") for request in service.requests]


@pytest.mark.parametrize(("model", "reply"), [("small", YES), ("small+stated", completion(text=STATED))])
def test_openai_gets_only_what_its_sdk_would_send(service, model, reply):
    assert images_sent(service, reply, provider="openai-chat", model=model) == [1, 0]
    assert all(fits(CompletionCreateParamsNonStreaming, request.json) for request in service.requests)
    sent = service.requests[0].json
    assert (service.requests[0].path, sent["model"], "max_tokens" in sent) == ("/v1/chat/completions", "small", False)
    if model == "small":
        assert (sent["reasoning_effort"], sent["max_completion_tokens"], sent["top_logprobs"]) == ("none", 16, 20)
    else:
        assert not sent.keys() & {"reasoning_effort", "logprobs", "max_completion_tokens"}


def test_anthropic_gets_what_its_sdk_sends(service):
    assert images_sent(service, claude_reply(STATED), provider="anthropic", key="sk-ant") == [1, 0]
    ours = service.requests[0]
    schema = ours.json["output_config"]["format"]["schema"]
    assert (fits(MessageCreateParamsNonStreaming, ours.json), anthropic.transform_schema(schema)) == (True, schema)
    with anthropic.Anthropic(api_key="sk-ant", base_url=service.url) as sdk:
        sdk.messages.create(**ours.json)
    theirs = service.requests[-1]
    assert (ours.path, ours.json, ours.json["thinking"]) == (theirs.path, theirs.json, {"type": "disabled"})
    for header in ("anthropic-version", "authorization"):
        assert ours.headers[header] == theirs.headers[header]


def test_how_claude_stops(service):
    with client(service, provider="anthropic") as claude:
        service.script = [claude_reply(STATED), claude_reply("", "refusal"), claude_reply(STATED, "max_tokens")]
        answered, refused, cut = (claude.system_one("text", NOUL) for _ in range(3))
    assert (answered.model, answered.usage.input_tokens) == ("claude-haiku-5-5+stated-1", 40)
    assert [each.answers["clear"].cannot_tell for each in (answered, refused, cut)] == [None, "refused", "no_answer"]
    assert error_of(service, claude_reply("", "model_context_window_exceeded"), provider="anthropic").kind == "too_long"


def test_ollama_is_asked_on_the_route_that_cuts_nothing(service):
    service.script = [{"capabilities": ["completion", "vision"]}]
    assert images_sent(service, ollama_reply({"yes": 0.9}), provider="ollama-chat") == [0, 1, 0]
    shown, ours, _ = service.requests
    sent = ours.json
    assert (sent.pop("truncate"), sent.pop("shift"), sent["think"]) == (False, False, False)
    sdk = ollama.Client(service.url)
    sdk.chat(**sent)
    assert (ours.path, sent) == (service.requests[-1].path, {**without(service.requests[-1].json, "tools")})
    assert (shown.path, shown.json) == ("/api/show", {"model": "small"})
    assert ask(service, ollama_reply({"yes": 1.0}, thinking="Hm."), provider="ollama-chat").cannot_tell == "thinking"


def without(body, name):
    return {key: value for key, value in body.items() if key != name}


def test_openrouter_may_neither_drop_a_parameter_nor_compress_the_prompt(service):
    ask(service, YES, provider="openrouter-chat")
    ask(service, completion(text=STATED), provider="openrouter-chat", model="small+stated")
    for request in service.requests:
        assert request.json["provider"] == {"require_parameters": True}
        assert request.json["plugins"] == [{"id": "context-compression", "enabled": False}]
    assert service.requests[0].json["reasoning"] == {"effort": "none"}


def test_an_error_inside_a_200_is_that_error(service):
    assert error_of(service, {"error": {"code": 402, "message": "Insufficient credits"}}).kind == "billing"
    broken = {**YES, "choices": [{**YES["choices"][0], "finish_reason": "error"}]}
    assert ask(service, broken, YES).noul == pytest.approx(0.9)


def test_any_other_server_is_told_not_to_think_in_both_ways(service):
    ask(service, YES)
    sent = service.requests[0].json
    assert (sent["chat_template_kwargs"], sent["reasoning_effort"]) == ({"enable_thinking": False}, "none")
    assert (sent["max_tokens"], sent["temperature"]) == (1, 1)


NO_ENDPOINT = refusal("No endpoints found that can handle the requested parameters.", 404)


@pytest.mark.parametrize(
    ("provider", "refusals", "changes"),
    [
        ("openai-chat", [refusal("Unrecognized request argument: reasoning_effort")], {"reasoning_effort": None}),
        ("openai-chat", [refusal("Not with this model.", param="reasoning_effort")], {"reasoning_effort": None}),
        ("openai-chat", [refusal("Invalid value for 'top_logprobs': must be at most 5.")], {"top_logprobs": 5}),
        ("chat", [refusal("Could not finish the message because max_tokens was reached.")], {"max_tokens": 16}),
        ("chat", [refusal("'max_tokens' is not supported.")] * 2, {"max_tokens": None, "max_completion_tokens": 16}),
        (
            "chat",
            [Status(422, {"detail": [{"loc": ["body", "chat_template_kwargs"], "msg": "Extra inputs"}]})],
            {"chat_template_kwargs": None},
        ),
        ("openrouter-chat", [refusal("Reasoning is mandatory for this endpoint.")], {"reasoning": None}),
        ("openrouter-chat", [NO_ENDPOINT], {"reasoning": None}),
    ],
)
def test_a_parameter_that_a_model_refuses_is_given_up_once(service, provider, refusals, changes):
    service.default = YES
    assert ask(service, *refusals, provider=provider, questions=TWO).noul == pytest.approx(0.9)
    first, *_, last = (without(request.json, "messages") for request in service.requests)
    assert len(service.requests) == len(refusals) + 2
    assert {name: last.get(name) for name in first | last if first.get(name) != last.get(name)} == changes


def test_an_error_that_only_quotes_the_state_changes_no_later_request(service):
    with client(service) as chat:
        service.script = [refusal("Bad input: chat_template_kwargs")] * 2 + [YES]
        with pytest.raises(JudgevetError, match="refused"):
            chat.system_one("chat_template_kwargs", NOUL)
        chat.system_one("text", NOUL)
    assert "chat_template_kwargs" in service.requests[-1].json


@pytest.mark.parametrize(
    ("provider", "always"),
    [
        ("openai-chat", refusal("You are not allowed to request logprobs from this model", 403)),
        ("chat", Status(400, [{"error": {"code": 400, "message": 'Unknown name "logprobs": Cannot find field.'}}])),
        ("openrouter-chat", NO_ENDPOINT),
    ],
)
def test_a_service_that_refuses_log_probabilities_names_the_way_out(service, provider, always):
    service.default = always
    error = error_of(service, provider=provider)
    assert (error.kind, "+stated" in str(error)) == ("capability", True)


@pytest.mark.parametrize("provider", ["gemini", "lmstudio"])
def test_a_service_known_to_have_none_states_its_probabilities(service, provider):
    assert ask(service, completion(text=STATED), provider=provider).noul == pytest.approx(0.9)
    assert "no log-probabilities" in str(error_of(service, provider=provider, model="small+logprobs"))


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("prompt is too long: 250000 tokens > 200000 maximum", "too_long"),
        ("This model's maximum context length is 4096 tokens. Reduce max_tokens.", "too_long"),
        ("The input token count exceeds the maximum number of tokens allowed.", "too_long"),
        ("Your credit balance is too low to access the API.", "billing"),
    ],
)
def test_what_a_400_means(service, message, kind):
    assert error_of(service, refusal(message)).kind == kind


def previewed(*options, env=None):
    done = judgevet("text", "--questions-file=q.json", "--dry-run", "--json", "--model=m", *options, env=env)
    shown = json.loads(done.stdout)
    return shown["url"], shown["request"]["clear"]


@pytest.mark.parametrize(
    ("base_url", "url", "parameter"),
    [
        ("http://localhost:8000", "http://localhost:8000/v1/chat/completions", "chat_template_kwargs"),
        ("https://llm.example/openai/v1/", "https://llm.example/openai/v1/chat/completions", "logprobs"),
        ("https://llm.example/api/v4", "https://llm.example/api/v4/chat/completions", "logprobs"),
        ("https://llm.example/chat/completions", "https://llm.example/chat/completions", "logprobs"),
        ("https://api.openai.com/v1", "https://api.openai.com/v1/chat/completions", "max_completion_tokens"),
        ("https://api.openai.com.example/v1", "https://api.openai.com.example/v1/chat/completions", "max_tokens"),
        ("https://openrouter.ai/api/v1", "https://openrouter.ai/api/v1/chat/completions", "plugins"),
        ("https://api.anthropic.com/v1/", "https://api.anthropic.com/v1/messages", "output_config"),
        ("https://api.anthropic.com/v1/chat/completions", "https://api.anthropic.com/v1/messages", "output_config"),
        (
            "https://generativelanguage.googleapis.com/v1beta/openai/",
            "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions",
            "response_format",
        ),
    ],
)
def test_where_a_base_url_leads(folder, base_url, url, parameter):
    found, request = previewed("--provider=chat", f"--base-url={base_url}")
    assert (found, parameter in request) == (url, True)


def test_a_key_goes_only_to_its_own_base_url(service, monkeypatch):
    for name in ("OPENAI", "OPENROUTER", "ANTHROPIC", "JUDGEVET_CHAT"):
        monkeypatch.setenv(f"{name}_API_KEY", f"key-{name}")
    for provider in ("chat", "openai-chat", "openrouter-chat"):
        ask(service, YES, provider=provider)
    ask(service, claude_reply(STATED), provider="anthropic")
    assert not [request for request in service.requests if "key" in str(request.headers)]
    monkeypatch.setenv("JUDGEVET_CHAT_BASE_URL", f"{service.url}/v1")
    service.default = YES
    assert judgevet("text", "--questions-file=q.json", "--provider=chat", "--model=m").returncode == 0
    assert service.requests[-1].headers["authorization"] == "Bearer key-JUDGEVET_CHAT"


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        (["--provider=chat", "--model=m"], "--base-url"),
        (["--provider=ollama-chat"], "--model"),
        (["--provider=anthropic", "--model=m"], "ANTHROPIC_API_KEY"),
        (["--provider=ollama-chat", "--model=m+logprobs-0"], "tune again"),
        (["--provider=ollama-chat", "--model=m+State"], "did you mean 'stated'"),
    ],
)
def test_what_is_missing_is_named_before_any_request(folder, options, hint):
    assert hint in failure(judgevet("text", "--questions-file=q.json", "--json", *options))["error"]


@pytest.mark.parametrize(
    ("provider", "twin"),
    [
        ("typesafe", "chat"),
        ("llamacpp", "chat"),
        *[(name, f"{name}-chat") for name in ("openai", "openrouter", "ollama")],
    ],
)
def test_no_such_endpoint_points_to_the_chat_provider(service, provider, twin):
    service.default = Status(404)
    options = (f"--provider={provider}", f"--base-url={service.url}", "--json")
    assert f"--provider {twin}" in failure(judgevet("text", "--questions-file=q.json", *options))["error"]


def test_the_async_client_asks_the_same(service):
    async def asked():
        async with AsyncHTTPSystemOneAdapter(None, service.url, "small", provider="chat") as chat:
            return await chat.system_one("text", TWO)

    service.default = YES
    with HTTPSystemOneAdapter(None, service.url, "small", provider="chat") as chat:
        assert asyncio.run(asked()) == chat.system_one("text", TWO)
    assert len({prompt_of(request) for request in service.requests}) == 2
