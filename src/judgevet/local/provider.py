"""The local provider. It names its model and checks its settings at once, and loads weights only to answer."""

import os
import threading
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from judgevet.answers import SystemOneResponse
from judgevet.errors import ConfigurationError, ErrorKind, JudgevetError, ProviderRequestError, needs_extra
from judgevet.files import PathLike
from judgevet.identity import DEFAULT_MODEL, LOCAL_PROVIDER, TRAINED_PREFIX, ZERO_SHOT_PREFIX, ProviderIdentity
from judgevet.local.engine.models import ENTAILMENT, LARGE_ENTAILMENT
from judgevet.local.trained.manifest import MANIFEST_FILE, ZERO_SHOT_VERSION, Manifest, read_manifest
from judgevet.local.windows import Windows, parse, spell
from judgevet.providers.contract import Reply
from judgevet.questions import AnyQuestions, Question, Questions, as_questions, question_fingerprint
from judgevet.state import State

if TYPE_CHECKING:
    from judgevet.local.trained.model import Trained
    from judgevet.local.workload import Workload

ZERO_SHOT, LARGE = f"{ZERO_SHOT_PREFIX}{ZERO_SHOT_VERSION}", f"{ZERO_SHOT_PREFIX}large-{ZERO_SHOT_VERSION}"
_ZERO_SHOT_IDS = {
    **dict.fromkeys((ZERO_SHOT, "base", ENTAILMENT.repository, DEFAULT_MODEL), ZERO_SHOT),
    **dict.fromkeys((LARGE, "large", LARGE_ENTAILMENT.repository), LARGE),
}


class LocalProvider:
    """Answers on this machine. `model` is "base" or "large" for zero-shot answers, or a trained model's folder.

    `windows` says how a Noul reads a long state: "any" part may say yes, or "all" must; a mapping sets it by question.
    Threads may share a provider.
    """

    batch_size = 256
    concurrency = 256  # calls share the cores fairly, so a server need hold none back

    def __init__(self, model: PathLike | None = None, *, windows: Windows = None) -> None:
        given = ZERO_SHOT if model is None else os.fspath(model)
        name, plus, pinned = given.partition("+")
        self._manifest: Manifest | None = None
        if isinstance(model, os.PathLike) or name not in _ZERO_SHOT_IDS or _holds_a_model(given):
            self._folder = _existing_folder(given)
            self._manifest = read_manifest(self._folder)
        elif pinned:
            if windows and spell(windows) != plus + pinned:
                raise ConfigurationError("`windows` differs from the setting in `model`'s id; give only one of them")
            windows = parse(plus + pinned)
        self._id = self._manifest.id if self._manifest else _ZERO_SHOT_IDS[name]
        self._entailment = LARGE_ENTAILMENT if self._id == LARGE else ENTAILMENT
        self.default_model = self._id + spell(windows)
        # A trained model's id does not cover "cannot tell", which only takes passes away. A cached answer must have it.
        self.cache_identity = f"{self.default_model} {ZERO_SHOT_VERSION}"
        self.identity = ProviderIdentity(LOCAL_PROVIDER, model=self.default_model, settings=self.cache_identity)
        self._windows = dict(windows) if isinstance(windows, Mapping) else windows
        self._names = {given, self.default_model, DEFAULT_MODEL}
        self._trained: Trained | None = None
        self._loading = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        model = self._folder if self._manifest else self._id
        return partial(LocalProvider, windows=self._windows), (model,)

    def system_one(self, state: State, questions: AnyQuestions, model: PathLike | None = None) -> SystemOneResponse:
        [reply] = self.system_one_batch([state], questions, model)
        if isinstance(reply, JudgevetError):
            raise reply
        return reply

    def system_one_batch(
        self, states: Sequence[State], questions: AnyQuestions, model: PathLike | None = None
    ) -> list[Reply]:
        """One reply for each state, in order. A state that cannot be judged gets its error in its place."""
        if model is not None and os.fspath(model) not in self._names:
            raise ProviderRequestError(
                f"this provider answers as {self.default_model}; for another model, pass it to LocalProvider"
            )
        typed = as_questions(questions)
        heads = self._heads(typed)
        with needs_extra("local"):
            from judgevet.local.answering import Request
            from judgevet.local.engine.runtime import encoder
            from judgevet.local.workload import Workload
        trained = self._load()
        workload = Workload(
            typed, self._windows, self._manifest, heads, self._entailment, lambda model: encoder(model).tokenize
        )
        request = Request(self.default_model, typed, self._windows, trained, heads, workload)
        parts = (states[at : at + self.batch_size] for at in range(0, len(states), self.batch_size))
        return [reply for part in parts for reply in request.answer(part)]

    def workload(self, questions: Questions) -> "Workload":
        """For dry runs: it checks the questions, and then any state, with no download and without running a model."""
        with needs_extra("local"):
            from judgevet.local.engine.tokens import offline_tokenizer
            from judgevet.local.workload import Workload
        return Workload(
            questions, self._windows, self._manifest, self._heads(questions), self._entailment, offline_tokenizer
        )

    def _heads(self, questions: Questions) -> dict[str, str]:
        return {name: head for name, question in questions.items() if (head := self._head_for(name, question))}

    def _head_for(self, name: str, question: Question) -> str | None:
        """The trained question with this wording, or None for a zero-shot answer."""
        if self._manifest is None:
            return None
        recipes, wording = self._manifest.questions, question_fingerprint(question)
        for known in (name, *recipes):
            if known in recipes and recipes[known].question_fingerprint == wording:
                return None if recipes[known].method == "zero-shot" else known
        fault = "has other wording or labels than" if name in recipes else "is not one that"
        raise ProviderRequestError(
            f"question {name!r} {fault} this model was trained on; ask the questions it was trained on, train it "
            "again, or leave out `model` for a zero-shot answer",
            kind=ErrorKind.QUESTION_CHANGED,
        )

    def _load(self) -> "Trained | None":
        from judgevet.local.trained.model import Trained

        with self._loading:
            if self._manifest and self._trained is None:
                self._trained = Trained(self._folder, self._manifest)
        return self._trained


def _holds_a_model(name: str) -> bool:
    """A trained model may be in a folder called "base" or "large"."""
    return os.path.isfile(os.path.join(name, MANIFEST_FILE))


def _existing_folder(name: str) -> Path:
    if os.path.isdir(name):
        return Path(name).absolute()
    if name.startswith(TRAINED_PREFIX):
        raise ConfigurationError("`model`: a trained model is found by its folder, not by its id; give the folder")
    if name.startswith(ZERO_SHOT_PREFIX):
        raise ConfigurationError(f"`model`: this release has no such zero-shot model. Give {ZERO_SHOT}, and tune again")
    raise ConfigurationError(
        "`model`: no such folder. Give one that train wrote, or base or large for zero-shot answers"
    )
