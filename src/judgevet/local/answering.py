"""From states and questions to replies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from judgevet.answers import Answer, NoulAnswer, SystemOneResponse, Usage, choice_answer, score_answer
from judgevet.errors import ErrorKind, JudgevetError
from judgevet.local.engine.cores import request_of
from judgevet.local.texts import Texts
from judgevet.local.trained.heads import Neighbours, predict
from judgevet.local.trained.model import Trained
from judgevet.local.windows import Windows, rule_for, settle, word_windows
from judgevet.local.workload import Workload
from judgevet.local.zero_shot.scores import Doubles, log_odds, softmax
from judgevet.providers.cancellation import stop_if_cancelled, working_on
from judgevet.providers.contract import Reply
from judgevet.questions import Choice, Noul, Questions
from judgevet.state import State

# A batch is answered in parts of about this many tokens, so that a part whose callers have left can be dropped.
_PART_TOKENS = 32_768


class _Row(NamedTuple):
    position: int
    state: State
    text: str
    work: int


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
        texts = Texts([row.text for row in rows])
        shares = {**self._zero_shot(texts), **self._learnt(texts)}
        replies: dict[int, Reply] = {}
        for index, row in enumerate(rows):
            seen = self.trained is not None and self.trained.has_seen(row.state)
            usage = Usage(int(texts.tokens_read[index]), 0)
            try:
                answers = {name: self._typed(name, shares[name][index]) for name in self.questions}
                replies[row.position] = SystemOneResponse(self.model, usage, answers, seen)
            except JudgevetError as error:
                replies[row.position] = error
        return replies

    def _zero_shot(self, texts: Texts) -> dict[str, list[Doubles]]:
        questions = {name: question for name, question in self.questions.items() if name not in self.heads}
        scores = log_odds(texts, questions) if questions else {}
        return {name: [softmax(windows) for windows in by_text] for name, by_text in scores.items()}

    def _learnt(self, texts: Texts) -> dict[str, list[Doubles]]:
        """A text is pooled into one window, unless the user gave a rule for its windows."""
        if self.trained is None or not self.heads:
            return {}
        ruled = {name for name in self.heads if isinstance(self.questions[name], Noul) and rule_for(self.windows, name)}
        shares = {name: list(each[:, None]) for name, each in self._predict(texts, self.heads.keys() - ruled).items()}
        for name in ruled:
            shares[name] = []
        for text in texts.texts if ruled else ():
            parts = Texts(word_windows(text, self.trained.window_words))
            for name, each in self._predict(parts, ruled).items():
                shares[name].append(each)
        return shares

    def _predict(self, texts: Texts, names: set[str]) -> dict[str, Doubles]:
        if self.trained is None or not names:
            return {}
        neighbours = Neighbours(texts, self.trained.vectors)
        shares = {}
        for name, head in self.heads.items():
            if name in names:
                stop_if_cancelled()
                recipe, weights = self.trained.recipes[head], self.trained.weights[head]
                shares[name] = predict(self.questions[name], recipe, weights, neighbours)
        return shares

    def _typed(self, name: str, by_window: Doubles) -> Answer:
        question = self.questions[name]
        if isinstance(question, Noul):
            return NoulAnswer(settle(name, by_window[:, 1].tolist(), rule_for(self.windows, name)))
        shares = by_window.mean(axis=0).tolist()
        if isinstance(question, Choice):
            by_label = dict(zip(question.criteria, shares, strict=True))
            # Of labels that tie, the first by name is chosen, whatever order they came in.
            return replace(choice_answer(by_label), choice=max(sorted(by_label), key=by_label.__getitem__))
        return score_answer(question.criteria, shares)
