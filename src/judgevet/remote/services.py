"""The services that judgevet knows. A new one that speaks one of these dialects is one more row."""

from msgspec import Struct
from msgspec.structs import replace

from judgevet import limits
from judgevet.documents import encode, suggestion
from judgevet.errors import ConfigurationError, ErrorKind, JevMaxTokensExceededError, JevRequestError
from judgevet.media import NO_IMAGES, SIGNATURES, MediaCapabilities, check_capabilities, check_evidence
from judgevet.providers.contract import Call
from judgevet.providers.environment import setting
from judgevet.questions import Choice, Question, Questions, Score
from judgevet.remote import images
from judgevet.remote.chat.dialect import OLLAMA, Chat
from judgevet.remote.chat.formats import STATED_TOKENS, Completions, Messages
from judgevet.remote.dialect import Dialect
from judgevet.remote.openai import Decisions
from judgevet.remote.systemone import SystemOne

CONCURRENCY = 32
_PNG_OR_JPEG = MediaCapabilities(("image/png", "image/jpeg"))
_ANY_IMAGE = MediaCapabilities(tuple(SIGNATURES))


class Service(Struct, frozen=True):
    """Variables are in order of precedence. `chat_twin` is the provider for the same server's ordinary chat models."""

    base_url: str
    default_model: str
    key_variables: tuple[str, ...] = ()
    url_variables: tuple[str, ...] = ()
    model_variables: tuple[str, ...] = ()
    dialect: Dialect = SystemOne()
    media: MediaCapabilities = NO_IMAGES
    max_questions: int = limits.QUESTIONS
    max_labels: int = limits.LABELS
    max_body_bytes: int = 32 * limits.MIB
    plain_descriptions: bool = False
    blank_names: bool = True
    timeout_seconds: float = 30.0
    dollars_per_million_tokens: float | None = None
    loopback_concurrency: int = CONCURRENCY
    chat_twin: str | None = None

    @property
    def if_no_endpoint(self) -> str:
        return f", or for an ordinary chat model use `provider` {self.chat_twin}" if self.chat_twin else ""

    def model_id(self, given: str | None) -> str:
        return self.dialect.model_id(given or setting(*self.model_variables) or self.default_model)

    def check(self, call: Call) -> None:
        """Refuse a call that is past this service's limits."""
        self.check_questions(call.questions)
        if (evidence := call.item.evidence) is not None:
            check_evidence(evidence, call.questions)
            if evidence.images:
                check_capabilities(evidence, self.media)

    def encode(self, request: object) -> bytes:
        body = encode(request)
        if len(body) > self.max_body_bytes:
            limit = limits.size_text(self.max_body_bytes)
            raise JevMaxTokensExceededError(f"the request is over this service's limit of {limit}; send less")
        return body

    def check_questions(self, questions: Questions) -> None:
        if len(questions) > self.max_questions:
            raise _beyond(f"it takes {self.max_questions} questions at a time, not {len(questions)}")
        for name, question in questions.items():
            if isinstance(question, Choice) and len(question.criteria) > self.max_labels:
                raise _beyond(f"question {name!r} has {len(question.criteria)} labels; it takes {self.max_labels}")
            if self.plain_descriptions and not _plainly_described(question):
                raise _beyond(f"question {name!r} has an object or array in its criteria; it takes only text")
            labels = question.criteria if isinstance(question, Choice) else ()
            if not self.blank_names and any(map(str.isspace, [name, *labels])):
                raise _beyond(f"question {name!r} has an id or a label that is only spaces; give it a name")


def _chat_service(base_url: str, dialect: Chat, variables: str | None = None) -> Service:
    """A local server reuses its reading of a state only while few others are in flight."""
    key, url = ((f"{variables}_API_KEY",), (f"{variables}_BASE_URL",)) if variables else ((), ())
    return Service(
        base_url, "", key, url, dialect=dialect, media=_ANY_IMAGE, timeout_seconds=180.0, loopback_concurrency=4
    )


# Otherwise OpenRouter drops a parameter that a model's host lacks, and cuts the middle out of a long prompt.
_AS_ASKED = {"provider": {"require_parameters": True}, "plugins": [{"id": "context-compression", "enabled": False}]}
_STATED_ONLY = Chat(Completions({}, {"temperature": 0}), ("stated",))

SERVICES = {
    "typesafe": Service(
        "https://api.typesafe.ai",
        "jev-latest",
        key_variables=("JEV_API__KEY", "TYPESAFE_API_KEY"),
        url_variables=("JEV_API__BASE_URL", "TYPESAFE_BASE_URL"),
        model_variables=("JEV_API__DEFAULT_MODEL", "TYPESAFE_DEFAULT_MODEL"),
        media=_PNG_OR_JPEG,
        dollars_per_million_tokens=0.042,
        chat_twin="chat",
    ),
    "openrouter": Service(
        "https://openrouter.ai/api",
        "jev-latest",
        key_variables=("OPENROUTER_API_KEY",),
        url_variables=("OPENROUTER_BASE_URL",),
        media=_PNG_OR_JPEG,
        chat_twin="openrouter-chat",
    ),
    "vercel": Service(
        "https://ai-gateway.vercel.sh/typesafe",
        "typesafe-ai/jev",
        key_variables=("AI_GATEWAY_API_KEY",),
        url_variables=("AI_GATEWAY_BASE_URL",),
        chat_twin="chat",
    ),
    "ollama": Service(
        "http://localhost:11434",
        "nimble",
        dialect=SystemOne(images.as_shared_base64, strict=True),
        media=_ANY_IMAGE,
        max_questions=64,
        max_labels=26,
        plain_descriptions=True,
        blank_names=False,
        timeout_seconds=180.0,  # loading the model can take longer than the usual 30
        chat_twin="ollama-chat",
    ),
    "llamacpp": Service(
        "http://127.0.0.1:8080",
        "jev-latest",
        dialect=SystemOne(images.as_shared_data_urls, strict=True),
        media=MediaCapabilities(_PNG_OR_JPEG.image_types, max_images=8),
        timeout_seconds=180.0,
        chat_twin="chat",
    ),
    "openai": Service(
        "https://api.openai.com",
        "gpt-6-luna",
        key_variables=("OPENAI_API_KEY",),
        url_variables=("OPENAI_BASE_URL",),
        dialect=Decisions(),
        media=_ANY_IMAGE,
        max_questions=400,
        chat_twin="openai-chat",
    ),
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
        media=MediaCapabilities(_ANY_IMAGE.image_types, max_image_bytes=5 * limits.MIB * 3 // 4),  # 5 MiB as base64
    ),
    "gemini": _chat_service("https://generativelanguage.googleapis.com/v1beta/openai", _STATED_ONLY, "GEMINI"),
    "lmstudio": _chat_service("http://localhost:1234", _STATED_ONLY),
}


def service_named(name: str, base_url: str | None = None) -> Service:
    """At a vendor's host, "chat" is that vendor's row, which knows what would otherwise be dropped or cut."""
    if name not in SERVICES:
        hint = suggestion(name, SERVICES) or f"; choose one of {', '.join(SERVICES)}"
        raise ConfigurationError(f"there is no remote provider {name!r:.40}{hint}")
    named = SERVICES[name]
    if name == "chat":
        own_url = setting(*named.url_variables)
        for vendor in SERVICES.values():
            if isinstance(vendor.dialect, Chat) and _is_hosted_by(vendor, base_url or own_url):
                own = _is_hosted_by(vendor, own_url)
                return (
                    replace(vendor, url_variables=named.url_variables, key_variables=named.key_variables)
                    if own
                    else vendor
                )
    return named


def _is_hosted_by(vendor: Service, url: str | None) -> bool:
    scheme_and_host = vendor.base_url.split("/")[:3]
    return scheme_and_host[0] == "https:" and (url or "").strip().lower().split("/")[:3] == scheme_and_host


def _beyond(fault: str) -> JevRequestError:
    return JevRequestError(f"the questions are beyond this service's limits: {fault}", kind=ErrorKind.CAPABILITY)


def _plainly_described(question: Question) -> bool:
    descriptions = question.criteria if isinstance(question, Score) else (question.criteria or {}).values()
    return all(description is None or isinstance(description, str) for description in descriptions)
