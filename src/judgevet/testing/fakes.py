"""Fake providers. They refuse what a real one would, so that no test passes on a request that production rejects."""

from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from random import Random

from judgevet.answers import Answer, NoulAnswer, SystemOneResponse, Usage, choice_answer, score_answer
from judgevet.documents import fingerprint
from judgevet.identity import DEFAULT_MODEL
from judgevet.media import SIGNATURES, ImageEvidence, MediaCapabilities
from judgevet.questions import AnyQuestions, Choice, Noul, Question, as_questions
from judgevet.state import State, check_state


class _Fake:
    def __init__(
        self,
        seed: int = 0,
        answers: Mapping[str, Answer] | None = None,
        *,
        usage: Usage | None = None,
        error: BaseException | None = None,
    ) -> None:
        """A question that is not in `answers` gets a made-up answer, fixed by the seed, the state and the question."""
        self.calls: list[tuple[State, AnyQuestions, str]] = []
        self._seed = seed
        self._answers = dict(answers or {})
        self._usage = usage or Usage()
        self._error = error

    @property
    def cache_identity(self) -> str:
        return f"fake {fingerprint((self._seed, self._answers))}"

    def _respond(self, state: State, questions: AnyQuestions, model: str | None) -> SystemOneResponse:
        check_state(state)
        typed = as_questions(questions)
        model = model or DEFAULT_MODEL
        self.calls.append((deepcopy(state), dict(questions), model))
        if self._error is not None:
            raise self._error
        answers = {name: self._answers.get(name) or self._invent(state, question) for name, question in typed.items()}
        return SystemOneResponse(model, self._usage, answers)

    def _invent(self, state: State, question: Question) -> Answer:
        chance = Random(fingerprint((self._seed, state, question)))
        if isinstance(question, Noul):
            return NoulAnswer(chance.random())
        weights = [chance.expovariate(1) for _ in question.criteria]
        total = sum(weights)
        shares = [weight / total for weight in weights]
        if isinstance(question, Choice):
            return choice_answer(dict(zip(question.criteria, shares, strict=True)))
        return score_answer(question.criteria, shares)


class FakeSystemOnePort(_Fake):
    def system_one(self, state: State, questions: AnyQuestions, model: str | None = None) -> SystemOneResponse:
        return self._respond(state, questions, model)


class AsyncFakeSystemOnePort(_Fake):
    async def system_one(self, state: State, questions: AnyQuestions, model: str | None = None) -> SystemOneResponse:
        return self._respond(state, questions, model)


class FakeMediaSystemOnePort(FakeSystemOnePort):
    """Takes images too, and keeps each call's in `evidence`. Set `offer` to narrow what it takes."""

    offer = MediaCapabilities(tuple(SIGNATURES))

    @cached_property
    def evidence(self) -> list[ImageEvidence]:
        return []

    def capabilities(self, model: str) -> MediaCapabilities:
        return self.offer

    def system_one_media(
        self, state: State, questions: AnyQuestions, model: str | None = None, *, evidence: ImageEvidence
    ) -> SystemOneResponse:
        self.evidence.append(evidence)
        return self._respond(state, questions, model)
