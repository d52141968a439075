"""Answers to questions that have images.

Several images are judged one by one, and then settled as the windows of a long text are, unless a model learnt from
rows that had several. A model that learnt from text takes that too. Any other text is a check on what the images say.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from judgevet import reasons
from judgevet.answers import Answer, ChoiceAnswer, NoulAnswer, SystemOneResponse, cannot_tell
from judgevet.errors import ErrorKind, ProviderRequestError, located
from judgevet.local.answering import Finding, typed_answer
from judgevet.local.engine.runtime import Floats, encoder
from judgevet.local.engine.vision import corner_meanings, picture_vectors
from judgevet.local.images.captions import captions_of
from judgevet.local.images.matching import match
from judgevet.local.prose import prose
from judgevet.local.texts import Texts, checked_prose
from judgevet.local.trained.encoded import Encoded
from judgevet.local.trained.heads import Neighbours, predict
from judgevet.local.trained.model import Trained
from judgevet.local.windows import Rule
from judgevet.local.zero_shot.reading import Reading
from judgevet.local.zero_shot.scores import softmax
from judgevet.media import ImageEvidence
from judgevet.questions import Choice, Noul, Question, Questions
from judgevet.state import State

_PATCHES = 196  # the tokens of one image
# The text must be this sure of another answer to count against the images.
_TEXT_IS_SURE = 0.8
_SILENT = "Cannot tell from the text"


@dataclass
class Seeing:
    """One state and its images. `ask_text` is the zero-shot model's answer about the state alone."""

    state: State
    evidence: ImageEvidence
    ask_text: Callable[[State, Questions], SystemOneResponse]
    tokens_read: int = 0

    def __post_init__(self) -> None:
        self._vectors: dict[str, Floats] = {}
        self._corners: dict[str, Floats] = {}
        self._has_text = bool(prose(self.state).strip())

    def zero_shot(self, name: str, question: Question, rule: Rule | None) -> Answer:
        captions = captions_of(Reading(name, question))
        pictures = self._pictures(name)  # even so, since a broken image is an error and never an answer
        if captions.cannot_tell:
            return cannot_tell(question, captions.cannot_tell)
        with located(f"question {name!r}"):
            log_odds, unmatched = match(captions, pictures[:, 0])
        for row, image in enumerate(self.evidence.images_for(name) if captions.kind == "presence" else ()):
            if image.id not in self._corners:
                self._corners[image.id] = corner_meanings(image.data)
                self.tokens_read += len(self._corners[image.id]) * _PATCHES
            log_odds[row] = np.maximum(log_odds[row], match(captions, self._corners[image.id]).log_odds.max(axis=0))
        finding = Finding(softmax(log_odds), reasons.NO_MATCH if unmatched.any() else None)
        return self._checked(name, question, _settled(name, question, rule, finding))

    def learnt(self, name: str, question: Question, rule: Rule | None, trained: Trained, head: str) -> Answer:
        features, pictures = trained.features, self._pictures(name)
        reads_text = self._has_text and bool(features.fields)
        text = checked_prose(self.state, encoder(features.encoder).tokenize) if reads_text else ""
        rows = [pictures] if features.pictures and features.pictures.together else list(pictures[:, None])
        texts = Texts([text] * len(rows), [self.state] * len(rows), rows)
        neighbours = Neighbours(Encoded(features, texts), trained.vectors)
        shares, unfamiliar = predict(question, trained.recipes[head], trained.weights[head], neighbours)
        self.tokens_read += int(texts.tokens_read[0])
        answer = _settled(name, question, rule, Finding(shares, reasons.UNFAMILIAR if unfamiliar.any() else None))
        return answer if reads_text else self._checked(name, question, answer)

    def _pictures(self, name: str) -> Floats:
        images = self.evidence.images_for(name)
        for image in images:
            if image.id not in self._vectors:
                with located(f"image {image.id!r}"):
                    [self._vectors[image.id]] = picture_vectors([image], attrgetter("data"))
                self.tokens_read += _PATCHES
        return np.array([self._vectors[image.id] for image in images])

    def _checked(self, name: str, question: Question, answer: Answer) -> Answer:
        reason = self._objection(name, question, answer) if self._has_text and not answer.cannot_tell else None
        return cannot_tell(question, reason) if reason else answer

    def _objection(self, name: str, question: Question, answer: Answer) -> str | None:
        """Silence is no objection. So the text is asked which description it gives, and may give none."""
        reading = Reading(name, question)
        captions = captions_of(reading)
        outcomes = {str(at): " or ".join(each) for at, each in enumerate(captions.descriptions) if each}
        if captions.kind == "quality" and isinstance(question, Noul):  # where a "no" only names the subject
            outcomes.pop(min(outcomes, key=lambda outcome: len(outcomes[outcome])))
        if not outcomes:  # a trained question that has no descriptions
            outcomes = {str(at): each.text for at, each in enumerate(reading.options)} or {"1": reading.main_claim}
        described = {description: outcome for outcome, description in outcomes.items()}
        reply = self.ask_text(self.state, {name: Choice(criteria=dict.fromkeys([*described, _SILENT]))})
        self.tokens_read += reply.usage.input_tokens or 0
        said = reply.choices[name]
        if said.cannot_tell:
            return None if said.cannot_tell == reasons.NO_PROSE else said.cannot_tell
        is_sure = said.choice != _SILENT and (said.probabilities or {})[said.choice] >= _TEXT_IS_SURE
        return reasons.PARTS_DISAGREE if is_sure and int(described[said.choice]) != _outcome(question, answer) else None


def _settled(name: str, question: Question, rule: Rule | None, finding: Finding) -> Answer:
    try:
        return typed_answer(name, question, rule, finding)
    except ProviderRequestError as error:
        if error.kind != ErrorKind.WINDOWS_DISAGREE:
            raise
        return cannot_tell(question, reasons.PARTS_DISAGREE)


def _outcome(question: Question, answer: Answer) -> int:
    if isinstance(answer, NoulAnswer):
        return int(answer.noul > 0.5)
    if isinstance(answer, ChoiceAnswer):
        return list(question.criteria or ()).index(answer.choice)
    return round(answer.score)
