"""The services that judgevet knows. A new one that speaks one of these dialects is one more row."""

from msgspec import Struct

from judgevet import limits
from judgevet.documents import encode, suggestion
from judgevet.errors import ConfigurationError, ErrorKind, JevMaxTokensExceededError, JevRequestError
from judgevet.media import NO_IMAGES, SIGNATURES, MediaCapabilities, check_capabilities, check_evidence
from judgevet.providers.contract import Call
from judgevet.providers.environment import setting
from judgevet.questions import Choice, Question, Questions, Score
from judgevet.remote import images
from judgevet.remote.dialect import Dialect
from judgevet.remote.openai import Decisions
from judgevet.remote.systemone import SystemOne

_PNG_OR_JPEG = MediaCapabilities(("image/png", "image/jpeg"))
_ANY_IMAGE = MediaCapabilities(tuple(SIGNATURES))


class Service(Struct, frozen=True):
    """Variables are in order of precedence."""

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

    @property
    def model(self) -> str:
        """The one to ask for when the caller names none."""
        return setting(*self.model_variables) or self.default_model

    def encode(self, call: Call) -> tuple[bytes, dict[str, str]]:
        """The body and its own headers, once the call is known to be within this service's limits."""
        self.check_questions(call.questions)
        if (evidence := call.item.evidence) is not None:
            check_evidence(evidence, call.questions)
            if evidence.images:
                check_capabilities(evidence, self.media)
        request, headers = self.dialect.request(call)
        body = encode(request)
        if len(body) > self.max_body_bytes:
            limit = limits.size_text(self.max_body_bytes)
            raise JevMaxTokensExceededError(f"the request is over this service's limit of {limit}; send less")
        return body, headers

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


SERVICES = {
    "typesafe": Service(
        "https://api.typesafe.ai",
        "jev-latest",
        key_variables=("JEV_API__KEY", "TYPESAFE_API_KEY"),
        url_variables=("JEV_API__BASE_URL", "TYPESAFE_BASE_URL"),
        model_variables=("JEV_API__DEFAULT_MODEL", "TYPESAFE_DEFAULT_MODEL"),
        media=_PNG_OR_JPEG,
        dollars_per_million_tokens=0.042,
    ),
    "openrouter": Service(
        "https://openrouter.ai/api",
        "jev-latest",
        key_variables=("OPENROUTER_API_KEY",),
        url_variables=("OPENROUTER_BASE_URL",),
        media=_PNG_OR_JPEG,
    ),
    "vercel": Service(
        "https://ai-gateway.vercel.sh/typesafe",
        "typesafe-ai/jev",
        key_variables=("AI_GATEWAY_API_KEY",),
        url_variables=("AI_GATEWAY_BASE_URL",),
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
    ),
    "llamacpp": Service(
        "http://127.0.0.1:8080",
        "jev-latest",
        dialect=SystemOne(images.as_shared_data_urls, strict=True),
        media=MediaCapabilities(_PNG_OR_JPEG.image_types, max_images=8),
        timeout_seconds=180.0,
    ),
    "openai": Service(
        "https://api.openai.com",
        "gpt-6-luna",
        key_variables=("OPENAI_API_KEY",),
        url_variables=("OPENAI_BASE_URL",),
        dialect=Decisions(),
        media=_ANY_IMAGE,
        max_questions=400,
    ),
}


def service_named(name: str) -> Service:
    if name not in SERVICES:
        hint = suggestion(name, SERVICES) or f"; choose one of {', '.join(SERVICES)}"
        raise ConfigurationError(f"there is no remote provider {name!r:.40}{hint}")
    return SERVICES[name]


def _beyond(fault: str) -> JevRequestError:
    return JevRequestError(f"the questions are beyond this service's limits: {fault}", kind=ErrorKind.CAPABILITY)


def _plainly_described(question: Question) -> bool:
    descriptions = question.criteria if isinstance(question, Score) else (question.criteria or {}).values()
    return all(description is None or isinstance(description, str) for description in descriptions)
