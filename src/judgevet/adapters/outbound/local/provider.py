"""The local provider. It names its model and checks its settings at once, and loads weights only to answer."""

import os
from collections.abc import Mapping, Sequence

from judgevet.answers import SystemOneResponse
from judgevet.documents import suggestion
from judgevet.errors import ConfigurationError, JudgevetError, ProviderRequestError, needs_extra
from judgevet.files import PathLike
from judgevet.providers import DEFAULT_MODEL, Reply
from judgevet.questions import AnyQuestions, as_questions
from judgevet.state import State

from .windows import Windows, parse, spell

# Raise the number whenever the weights, graphs, wording or calibration change an answer. Certificates rely on it.
ZERO_SHOT = "local-zero-shot-1"
_ZERO_SHOT_NAMES = (ZERO_SHOT, "zero-shot", "MoritzLaurer/deberta-v3-base-zeroshot-v2.0", DEFAULT_MODEL)


class LocalProvider:
    """Answers on this machine: zero-shot, or with the trained model in the folder `model`. Threads may share it.

    `windows` says how a Noul reads a long state: "any" part may say yes, or "all" must; a mapping sets it by question.
    """

    batch_size = 256

    def __init__(self, model: PathLike | None = None, *, windows: Windows = None) -> None:
        given = ZERO_SHOT if model is None else os.fspath(model)
        name, plus, pinned = given.partition("+")
        if name not in _ZERO_SHOT_NAMES:
            raise ConfigurationError(f"--model: the local provider has no such model{suggestion(name, [ZERO_SHOT])}")
        if pinned:
            if windows and spell(windows) != plus + pinned:
                raise ConfigurationError("--windows differs from the setting in the --model id; give only one of them")
            windows = parse(plus + pinned)
        self.default_model = self.cache_identity = ZERO_SHOT + spell(windows)
        self._windows = dict(windows) if isinstance(windows, Mapping) else windows
        self._names = {None, given, self.default_model, DEFAULT_MODEL}

    def system_one(self, state: State, questions: AnyQuestions, model: str | None = None) -> SystemOneResponse:
        [reply] = self.system_one_batch([state], questions, model)
        if isinstance(reply, JudgevetError):
            raise reply
        return reply

    def system_one_batch(
        self, states: Sequence[State], questions: AnyQuestions, model: str | None = None
    ) -> list[Reply]:
        """One reply for each state, in order. A state that cannot be judged gets its error in its place."""
        if model not in self._names:
            raise ProviderRequestError(
                f"this provider answers as {self.default_model}; for another model, pass it to LocalProvider"
            )
        typed = as_questions(questions)
        with needs_extra("local"):
            from .answering import answer
        return [
            reply
            for at in range(0, len(states), self.batch_size)
            for reply in answer(states[at : at + self.batch_size], typed, self.default_model, self._windows)
        ]
