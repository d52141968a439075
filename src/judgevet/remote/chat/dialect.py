"""One judgment as a series of chat requests. Each question is asked apart, so none sways another."""

import threading
from collections.abc import Generator, Iterable, Mapping
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import replace

from judgevet.answers import Answer, SystemOneResponse, Usage, cannot_tell
from judgevet.documents import fingerprint
from judgevet.errors import JevError, JevResponseError, ProviderCapabilityError, located
from judgevet.providers.contract import Call
from judgevet.providers.steps import Proceed, Steps
from judgevet.questions import Questions
from judgevet.remote import replies
from judgevet.remote.chat.concessions import concession
from judgevet.remote.chat.formats import Body, Format, OllamaChat, ServedByOllama
from judgevet.remote.chat.modes import PROMPT_VERSION, ChatModel, Mode, chat_model
from judgevet.remote.chat.polls import Poll, Polling
from judgevet.remote.chat.prompts import Prompt, fenced, prompt_for
from judgevet.remote.chat.shares import CannotTell, Said, shares_of
from judgevet.remote.dialect import Request, Send

_MOST_INTERRUPTED = 1024


class Chat(Struct, frozen=True):
    """`modes` are those that the service has, the default first.

    `describes_models_at` is for Ollama, which answers without an image if the model cannot see, and does not say so.
    """

    format: Format
    modes: tuple[Mode, ...] = ("logprobs", "stated")
    headers: Mapping[str, str] = {}
    describes_models_at: str | None = None
    version: str | None = f"prompt {PROMPT_VERSION}"

    @property
    def path(self) -> str:
        return self.format.path

    def model_id(self, model: str) -> str:
        return chat_model(model, self.modes).id

    def requests_per_state(self, questions: Questions, model: str) -> int:
        mode = chat_model(model, self.modes).mode
        return sum(Polling(question, mode).poll_count() for question in questions.values())

    def preview(self, call: Call) -> object:
        """Each question's first request."""
        model, state = chat_model(call.model, self.modes), fenced(call.item.state)
        polls = {name: Polling(question, model.mode).first_round()[0] for name, question in call.questions.items()}
        return {name: self.format.body(model.name, _prompt(call, state, name, polls[name], model)) for name in polls}

    def asker(self, send: Send) -> Proceed:
        own, ollamas = _Asker(self, send), _Asker(OLLAMA, send, OLLAMA.path)
        is_ollama = False

        def steps(call: Call) -> Steps:
            nonlocal is_ollama
            if not is_ollama:
                try:
                    return (yield from own.steps(call))
                except ServedByOllama:
                    is_ollama = True
            with located("this server is Ollama, so it was asked again as `provider` ollama-chat, which cuts nothing"):
                return (yield from ollamas.steps(call))

        return steps


OLLAMA = Chat(OllamaChat(), describes_models_at="/api/show")


class _Asker:
    """One client's memory: what each model refuses, and the replies of judgments that a passing fault broke off."""

    def __init__(self, chat: Chat, send: Send, path: str | None = None) -> None:
        self._chat, self._send, self._path = chat, send, path
        self._conceded: dict[ChatModel, dict[str, Any]] = {}
        self._seeing: set[str] = set()
        self._interrupted: dict[str, list[Said]] = {}
        self._lock = threading.Lock()

    def steps(self, call: Call) -> Steps:
        """A batch tries a whole judgment again, and must not pay again for the replies that it already had."""
        model = chat_model(call.model, self._chat.modes)
        if call.item.has_images:
            yield from self._require_vision(call, model.name)
        earlier = self._interrupted.pop(_key(call), []) if self._interrupted else []
        heard: list[Said] = []
        answers, state = {}, fenced(call.item.state)
        try:
            for name in call.questions:
                answers[name] = yield from self._answer(call, state, name, model, earlier, heard)
        except JevError as error:
            if error.retryable and heard:
                self._remember(call, heard)
            raise
        if len({said.model for said in heard}) > 1:
            raise JevResponseError("the service changed its model between two questions, so there is no verdict")
        usage = Usage(
            _total(said.usage.input_tokens for said in heard), _total(said.usage.output_tokens for said in heard)
        )
        resolved = ChatModel(heard[0].model or model.name, model.mode)
        return SystemOneResponse(resolved.id, usage, answers, False, heard[-1].request_id)

    def _answer(
        self, call: Call, state: str, name: str, model: ChatModel, earlier: list[Said], heard: list[Said]
    ) -> Generator[Any, Any, Answer]:
        rounds = Polling(call.questions[name], model.mode).run()
        polls = next(rounds)
        try:
            while True:
                results = []
                for poll in polls:
                    if earlier:
                        heard.append(earlier.pop(0))
                    else:
                        heard.append((yield from self._ask(call, model, _prompt(call, state, name, poll, model))))
                    results.append(shares_of(heard[-1], poll, model.mode))
                polls = rounds.send(results)
        except StopIteration as done:
            return cast(Answer, done.value)
        except CannotTell as unable:
            return cannot_tell(call.questions[name], unable.reason)

    def _ask(self, call: Call, model: ChatModel, prompt: Prompt) -> Generator[Any, Any, Said]:
        """A concession is kept only once it has helped, since an error may just have quoted the state."""
        wanted, changes = self._chat.format.body(model.name, prompt), self._conceded.get(model, {})
        while True:
            body = {name: value for name, value in (wanted | changes).items() if value is not None}
            try:
                request = Request(body, dict(self._chat.headers), self._path)
                said: Said = yield from self._send(call, request, self._read)
            except JevError as error:
                changes = changes | concession(body, error)
            else:
                self._conceded[model] = self._conceded.get(model, {}) | changes
                return said

    def _read(self, body: bytes, request_id: str | None) -> Said:
        reply: Body = replies.decoded(body)
        try:
            return replace(self._chat.format.said(reply), request_id=request_id)
        except AttributeError, LookupError, TypeError, ValueError, OverflowError:
            raise JevResponseError("the reply is not a chat model's answer; check the base URL") from None

    def _require_vision(self, call: Call, model: str) -> Generator[Any, Any]:
        if self._chat.describes_models_at and model not in self._seeing:
            request = Request({"model": model}, {}, self._chat.describes_models_at)
            yield from self._send(call, request, _check_vision)
            self._seeing.add(model)

    def _remember(self, call: Call, heard: list[Said]) -> None:
        with self._lock:
            self._interrupted[_key(call)] = heard
            for oldest in list(self._interrupted)[:-_MOST_INTERRUPTED]:
                self._interrupted.pop(oldest, None)


def _prompt(call: Call, state: str, name: str, poll: Poll, model: ChatModel) -> Prompt:
    images = call.item.evidence.images_for(name) if call.item.evidence else []
    return prompt_for(state, images, call.questions[name], poll, model.mode)


def _check_vision(body: bytes, request_id: str | None) -> Said:
    if "vision" not in (replies.json_object(body).get("capabilities") or ()):
        raise ProviderCapabilityError("this model takes no images; choose a vision model, or leave the evidence out")
    return Said(model="", usage=Usage(0, 0))


def _key(call: Call) -> str:
    return fingerprint((call.item.fingerprint, call.questions, call.model))


def _total(counts: Iterable[int | None]) -> int | None:
    known = list(counts)
    return None if None in known else sum(filter(None, known))
