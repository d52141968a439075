"""From states and questions to replies."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from judgevet import reasons
from judgevet.answers import Answer, NoulAnswer, SystemOneResponse, Usage, cannot_tell, order_free_choice, score_answer
from judgevet.errors import ErrorKind, JudgevetError, MissingEvidenceError
from judgevet.local.engine.cores import request_of
from judgevet.local.texts import Texts
from judgevet.local.trained.encoded import Encoded
from judgevet.local.trained.heads import Neighbours, Prediction, predict
from judgevet.local.trained.model import Trained
from judgevet.local.windows import Rule, Windows, rule_for, settle, settle_labels, settle_levels, word_windows
from judgevet.local.workload import Workload
from judgevet.local.zero_shot.formulas import Doubles
from judgevet.local.zero_shot.model import zero_shot
from judgevet.local.zero_shot.scores import softmax
from judgevet.providers.cancellation import stop_if_cancelled, working_on
from judgevet.providers.contract import Reply
from judgevet.questions import Choice, Noul, Question, Questions
from judgevet.state import State

# A batch is answered in parts of about this many tokens, so that a part whose callers have left can be dropped.
_PART_TOKENS = 32_768


class _Row(NamedTuple):
    position: int
    state: State
    text: str
    work: int


class Finding(NamedTuple):
    """`shares` has the shape (windows, outcomes). `topics` are the labels that name what the text is about."""

    shares: Doubles
    cannot_tell: str | None = None
    topics: Container[int] = ()


@dataclass(frozen=True)
class Request:
    """`heads` names, for each question that was learnt, the trained model's question that answers it."""

    model: str
    questions: Questions
    windows: Windows
    trained: Trained | None
    heads: Mapping[str, str]
    workload: Workload

    def answer(self, states: Sequence[State]) -> list[Reply]:
        replies: dict[int, Reply] = {}
        rows = []
        for position, state in enumerate(states):
            try:
                stop_if_cancelled()
                if self.heads and self.trained and (pictures := self.trained.features.pictures) and pictures.required:
                    raise MissingEvidenceError("this model was trained on images; give every question one")
                rows.append(_Row(position, state, *self.workload.measure(state)))
            except JudgevetError as error:
                replies[position] = error
        for part in self._parts(rows):
            try:
                with working_on([row.state for row in part]), request_of(max(row.work for row in part)):
                    replies |= self._answer_part(part)
            except JudgevetError as error:
                if error.kind != ErrorKind.CANCELLED:
                    raise
                replies |= {row.position: error for row in part}
        return [replies[position] for position in range(len(states))]

    def _parts(self, rows: list[_Row]) -> Iterator[list[_Row]]:
        """A trained model's rows stay together: how a matrix product rounds can depend on its shape."""
        part: list[_Row] = []
        work = 0
        for row in rows:
            if part and not self.heads and work + row.work > _PART_TOKENS:
                yield part
                part, work = [], 0
            part.append(row)
            work += row.work
        if part:
            yield part

    def _answer_part(self, rows: list[_Row]) -> dict[int, Reply]:
        stop_if_cancelled()
        texts = Texts([row.text for row in rows], [row.state for row in rows])
        findings = {**self._zero_shot(texts), **self._learnt(texts)}
        replies: dict[int, Reply] = {}
        for index, row in enumerate(rows):
            seen = self.trained is not None and self.trained.has_seen(row.state)
            usage = Usage(int(texts.tokens_read[index]), 0)
            try:
                answers = {name: self._typed(name, findings[name][index]) for name in self.questions}
                replies[row.position] = SystemOneResponse(self.model, usage, answers, seen)
            except JudgevetError as error:
                replies[row.position] = error
        return replies

    def _zero_shot(self, texts: Texts) -> dict[str, list[Finding]]:
        readings = self.workload.readings
        scores = zero_shot(self.workload.entailment, texts, readings) if readings else {}
        return {
            name: [Finding(softmax(each.log_odds), each.cannot_tell, each.topics) for each in by_text]
            for name, by_text in scores.items()
        }

    def _learnt(self, texts: Texts) -> dict[str, list[Finding]]:
        """A text is pooled into one window, unless the user gave a rule for its windows."""
        if self.trained is None or not self.heads:
            return {}
        ruled = {name for name in self.heads if isinstance(self.questions[name], Noul) and rule_for(self.windows, name)}
        findings: dict[str, list[Finding]] = {name: [] for name in self.heads}
        for name, (shares, unfamiliar) in self._predict(texts, self.heads.keys() - ruled).items():
            for row, strange in zip(shares[:, None], unfamiliar.tolist(), strict=True):
                findings[name].append(Finding(row, reasons.UNFAMILIAR if strange else None))
        for text in texts.texts if ruled else ():
            parts = Texts(word_windows(text, self.trained.window_words))
            for name, (shares, unfamiliar) in self._predict(parts, ruled).items():
                deciding = np.argmax(shares[:, 1] if rule_for(self.windows, name) == "any" else shares[:, 0])
                findings[name].append(Finding(shares, reasons.UNFAMILIAR if unfamiliar[deciding] else None))
        return findings

    def _predict(self, texts: Texts, names: set[str]) -> dict[str, Prediction]:
        if self.trained is None or not names:
            return {}
        neighbours = Neighbours(Encoded(self.trained.features, texts), self.trained.vectors)
        predictions = {}
        for name, head in self.heads.items():
            if name in names:
                stop_if_cancelled()
                recipe, weights = self.trained.recipes[head], self.trained.weights[head]
                predictions[name] = predict(self.questions[name], recipe, weights, neighbours)
        return predictions

    def _typed(self, name: str, finding: Finding) -> Answer:
        return typed_answer(name, self.questions[name], rule_for(self.windows, name), finding)


def typed_answer(name: str, question: Question, rule: Rule | None, finding: Finding) -> Answer:
    if finding.cannot_tell:
        return cannot_tell(question, finding.cannot_tell)
    if isinstance(question, Noul):
        return NoulAnswer(settle(name, finding.shares[:, 1].tolist(), rule))
    by_window = finding.shares.tolist()
    shares = (
        settle_labels(by_window, rule, finding.topics)
        if isinstance(question, Choice)
        else settle_levels(by_window, rule)
    )
    if shares is None:
        return cannot_tell(question, reasons.PARTS_DISAGREE)
    if isinstance(question, Choice):
        return order_free_choice(dict(zip(question.criteria, shares, strict=True)))
    return score_answer(question.criteria, shares)
