"""What judgevet knows about one service, and the check that a call is within its limits."""

from msgspec import Struct

from judgevet import limits
from judgevet.documents import encode
from judgevet.errors import ErrorKind, JevMaxTokensExceededError, JevRequestError
from judgevet.media import NO_IMAGES, SIGNATURES, MediaCapabilities, check_capabilities, check_evidence
from judgevet.providers.contract import Call
from judgevet.providers.environment import setting
from judgevet.questions import Choice, Question, Questions, Score
from judgevet.remote.dialect import Dialect
from judgevet.remote.systemone import SystemOne

CONCURRENCY = 32
ANY_IMAGE = MediaCapabilities(tuple(SIGNATURES))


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
    added_tokens: int = 0  # of our own wording, in each request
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


def _beyond(fault: str) -> JevRequestError:
    return JevRequestError(f"the questions are beyond this service's limits: {fault}", kind=ErrorKind.CAPABILITY)


def _plainly_described(question: Question) -> bool:
    descriptions = question.criteria if isinstance(question, Score) else (question.criteria or {}).values()
    return all(description is None or isinstance(description, str) for description in descriptions)
