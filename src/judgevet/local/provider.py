"""The local provider. It names its model and checks its settings at once, and loads weights only to answer."""

import os
import threading
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from judgevet import limits
from judgevet.answers import SystemOneResponse, Usage
from judgevet.errors import (
    ConfigurationError,
    ErrorKind,
    JudgevetError,
    MissingEvidenceError,
    ProviderCapabilityError,
    ProviderRequestError,
    located,
    needs_extra,
)
from judgevet.files import PathLike
from judgevet.identity import DEFAULT_MODEL, LOCAL_PROVIDER, TRAINED_PREFIX, ZERO_SHOT_PREFIX, ProviderIdentity
from judgevet.local.engine.models import BUILT_IN, ENTAILMENT, Pretrained
from judgevet.local.engine.naming import built_in, full_name, is_pretrained, pretrained
from judgevet.local.trained.manifest import MANIFEST_FILE, ZERO_SHOT_VERSION, Manifest, read_manifest
from judgevet.local.windows import Windows, parse, rule_for, spell
from judgevet.media import SIGNATURES, ImageEvidence, MediaCapabilities
from judgevet.providers.contract import Reply
from judgevet.questions import AnyQuestions, Question, Questions, as_questions, question_fingerprint
from judgevet.state import State

if TYPE_CHECKING:
    from judgevet.local.answering import Request
    from judgevet.local.trained.model import Trained
    from judgevet.local.workload import Workload


def zero_shot_id(model: Pretrained) -> str:
    """A built-in model's id has its short name, and any other's a checksum of its files."""
    name = next((short for short, known in BUILT_IN["entailment"].items() if known == model), model.checksum[:16])
    return f"{ZERO_SHOT_PREFIX}{'' if name == 'base' else f'{name}-'}{ZERO_SHOT_VERSION}"


ZERO_SHOT = zero_shot_id(ENTAILMENT)
_BY_ID = {DEFAULT_MODEL: ENTAILMENT, **{zero_shot_id(model): model for model in BUILT_IN["entailment"].values()}}


class LocalProvider:
    """Answers on this machine. `model` is a trained model's folder or, for zero-shot answers, "base", "large",
    "multilingual", or the hub name or folder of an entailment model.

    `windows` says how a Noul reads a long state: "any" part may say yes, or "all" must; a mapping sets it by question.
    Threads may share a provider.
    """

    batch_size = 256
    concurrency = 256  # calls share the cores fairly, so a server need hold none back

    def __init__(self, model: PathLike | None = None, *, windows: Windows = None) -> None:
        given = ZERO_SHOT if model is None else os.fspath(model)
        name, plus, pinned = given.partition("+")
        self._manifest: Manifest | None = None
        known = None if isinstance(model, os.PathLike) else _BY_ID.get(name) or built_in(name, "entailment")
        if _holds_a_model(given) or not (known or is_pretrained(given)):
            self._reopened_by: PathLike = _existing_folder(given)
            self._manifest = read_manifest(Path(self._reopened_by))
            self._id, self._entailment = self._manifest.id, self._manifest.features.entailment_model
        else:
            if known and pinned:
                if windows and spell(windows) != plus + pinned:
                    raise ConfigurationError("`windows` differs from the setting in `model`'s id; give only one")
                windows = parse(plus + pinned)
            with located("`model`"):
                self._entailment = known or pretrained(given, "entailment")
            self._id = zero_shot_id(self._entailment)
            self._reopened_by = full_name(self._entailment)
        self.default_model = self._id + spell(windows)
        # A trained model's id does not cover "cannot tell", which only takes passes away. A cached answer must have it.
        self.cache_identity = f"{self.default_model} {ZERO_SHOT_VERSION}"
        self.identity = ProviderIdentity(LOCAL_PROVIDER, model=self.default_model, settings=self.cache_identity)
        self._windows = dict(windows) if isinstance(windows, Mapping) else windows
        self._names = {given, self.default_model, DEFAULT_MODEL}
        self._trained: Trained | None = None
        self._loading = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        return partial(LocalProvider, windows=self._windows), (self._reopened_by,)

    def system_one(self, state: State, questions: AnyQuestions, model: PathLike | None = None) -> SystemOneResponse:
        [reply] = self.system_one_batch([state], questions, model)
        if isinstance(reply, JudgevetError):
            raise reply
        return reply

    def system_one_batch(
        self, states: Sequence[State], questions: AnyQuestions, model: PathLike | None = None
    ) -> list[Reply]:
        """One reply for each state, in order. A state that cannot be judged gets its error in its place."""
        self._require_own_name(model)
        request = self._request(as_questions(questions))
        parts = (states[at : at + self.batch_size] for at in range(0, len(states), self.batch_size))
        return [reply for part in parts for reply in request.answer(part)]

    def capabilities(self, model: PathLike | None = None) -> MediaCapabilities:
        return MediaCapabilities(tuple(SIGNATURES), limits.IMAGES, limits.PHOTO_BYTES, limits.TOTAL_PHOTO_BYTES)

    def system_one_media(
        self, state: State, questions: AnyQuestions, model: PathLike | None = None, *, evidence: ImageEvidence
    ) -> SystemOneResponse:
        """Each question sees only its own images. One that has none is answered from the state alone."""
        self._require_own_name(model)
        typed = as_questions(questions)
        self._check_images(typed, evidence)
        plain = {name: question for name, question in typed.items() if not evidence.by_question.get(name)}
        if plain and state == "":
            raise MissingEvidenceError(f"question {min(plain)!r} has no image, and there is no state; give it either")
        reply = self.system_one(state, plain) if plain else SystemOneResponse(self.default_model, Usage(0, 0), {})
        with needs_extra("local"):
            from judgevet.local.seeing import Seeing
        seeing = Seeing(state, evidence, LocalProvider(full_name(self._entailment)).system_one)
        trained, heads, answers = self._load(), self._heads(typed), {}
        for name, question in typed.items():
            if name in plain:
                answers[name] = reply.answers[name]
            elif trained and name in heads:
                answers[name] = seeing.learnt(name, question, rule_for(self._windows, name), trained, heads[name])
            else:
                answers[name] = seeing.zero_shot(name, question, rule_for(self._windows, name))
        is_seen = reply.seen_in_training or bool(trained and trained.has_seen(state, evidence.images))
        usage = Usage((reply.usage.input_tokens or 0) + seeing.tokens_read, 0)
        return SystemOneResponse(reply.model, usage, answers, is_seen)

    def captions(self, questions: Questions, evidence: ImageEvidence) -> dict[str, Any]:
        """For dry runs: what each zero-shot question's images will be matched to."""
        self._check_images(questions, evidence)
        with needs_extra("local"):
            from judgevet.local.images.captions import captions_of
            from judgevet.local.zero_shot.reading import Reading
        shown = [name for name in questions if evidence.by_question.get(name) and name not in self._heads(questions)]
        return {name: captions_of(Reading(name, questions[name])).to_json() for name in shown}

    def _check_images(self, questions: Questions, evidence: ImageEvidence) -> None:
        """A question that was learnt from text alone would have to ignore them."""
        blind = [name for name in self._heads(questions) if evidence.by_question.get(name)]
        if blind and self._manifest and not self._manifest.features.pictures:
            raise ProviderCapabilityError(
                f"question {blind[0]!r} was learnt without images; train on rows that have them, or give it none"
            )

    def load_for(self, questions: Questions) -> None:
        """Load the models now, and raise for questions that they cannot be asked."""
        pictures = self._manifest and self._manifest.features.pictures
        self._request(questions)
        if not (pictures and pictures.required):
            self.system_one("Is everything ready?", questions)

    def workload(self, questions: Questions) -> "Workload":
        """For dry runs: it checks the questions, and then any state, with no download and without running a model."""
        with needs_extra("local"):
            from judgevet.local.engine.tokens import offline_tokenizer
            from judgevet.local.workload import Workload
        return Workload(
            questions, self._windows, self._manifest, self._heads(questions), self._entailment, offline_tokenizer
        )

    def _require_own_name(self, model: PathLike | None) -> None:
        if model is not None and os.fspath(model) not in self._names:
            raise ProviderRequestError(
                f"this provider answers as {self.default_model}; for another model, pass it to LocalProvider"
            )

    def _request(self, questions: Questions) -> "Request":
        heads = self._heads(questions)
        with needs_extra("local"):
            from judgevet.local.answering import Request
            from judgevet.local.engine.runtime import encoder
            from judgevet.local.workload import Workload
        trained = self._load()
        workload = Workload(
            questions, self._windows, self._manifest, heads, self._entailment, lambda model: encoder(model).tokenize
        )
        return Request(self.default_model, questions, self._windows, trained, heads, workload)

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
                self._trained = Trained(Path(self._reopened_by), self._manifest)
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
        raise ConfigurationError(
            f"`model`: this release has no such zero-shot model. Give {ZERO_SHOT} and tune again or, for a model of "
            "your own choice, give its hub name or folder"
        )
    raise ConfigurationError(
        "`model`: no such folder. Give one that train wrote, or for zero-shot answers base, large, multilingual, "
        "or an entailment model's hub name or folder"
    )
