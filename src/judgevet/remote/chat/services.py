"""The chat services that judgevet knows."""

from msgspec.structs import replace

from judgevet import limits
from judgevet.media import MediaCapabilities
from judgevet.remote.chat.dialect import OLLAMA, Chat
from judgevet.remote.chat.formats import STATED_TOKENS, Completions, Messages
from judgevet.remote.service import ANY_IMAGE, Service


def _chat_service(base_url: str, dialect: Chat, variables: str | None = None) -> Service:
    """A local server reuses its reading of a state only while few others are in flight."""
    key, url = ((f"{variables}_API_KEY",), (f"{variables}_BASE_URL",)) if variables else ((), ())
    return Service(
        base_url,
        "",
        key,
        url,
        dialect=dialect,
        media=ANY_IMAGE,
        timeout_seconds=180.0,
        loopback_concurrency=4,
        added_tokens=70,
    )


# Otherwise OpenRouter drops a parameter that a model's host lacks, and cuts the middle out of a long prompt.
_AS_ASKED = {"provider": {"require_parameters": True}, "plugins": [{"id": "context-compression", "enabled": False}]}
_STATED_ONLY = Chat(Completions({}, {"temperature": 0}), ("stated",))

CHAT_SERVICES = {
    # Some servers report probabilities after the temperature, so one of 0 would make every answer certain.
    "chat": _chat_service(
        "",
        Chat(
            Completions(
                for_logprobs={
                    "max_tokens": 1,
                    "temperature": 1,
                    "chat_template_kwargs": {"enable_thinking": False},
                    "reasoning_effort": "none",
                },
                for_stated={"temperature": 0},
            )
        ),
        "JUDGEVET_CHAT",
    ),
    "openai-chat": _chat_service(
        "https://api.openai.com",
        # A cap of one token can be refused.
        Chat(Completions({"max_completion_tokens": 16, "reasoning_effort": "none"}, {"temperature": 0})),
        "OPENAI",
    ),
    "openrouter-chat": _chat_service(
        "https://openrouter.ai/api",
        Chat(
            Completions(
                for_logprobs={**_AS_ASKED, "max_tokens": 16, "reasoning": {"effort": "none"}},
                for_stated={**_AS_ASKED, "max_tokens": STATED_TOKENS, "temperature": 0},
            )
        ),
        "OPENROUTER",
    ),
    "ollama-chat": _chat_service("http://localhost:11434", OLLAMA),
    "anthropic": replace(
        _chat_service(
            "https://api.anthropic.com", Chat(Messages(), ("stated",), {"anthropic-version": "2026-10-21"}), "ANTHROPIC"
        ),
        media=MediaCapabilities(ANY_IMAGE.image_types, max_image_bytes=5 * limits.MIB * 3 // 4),  # 5 MiB as base64
    ),
    "gemini": _chat_service("https://generativelanguage.googleapis.com/v1beta/openai", _STATED_ONLY, "GEMINI"),
    "lmstudio": _chat_service("http://localhost:1234", _STATED_ONLY),
}
