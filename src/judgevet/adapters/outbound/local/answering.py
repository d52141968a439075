"""From states and questions to replies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from judgevet.answers import Answer, NoulAnswer, SystemOneResponse, Usage, choice_answer, score_answer
from judgevet.errors import JudgevetError
from judgevet.providers import Reply
from judgevet.questions import Choice, Noul, Questions
from judgevet.state import State

from .heads import Neighbours, predict
from .store import ENTAILMENT, MINILM
from .texts import Texts, readable
from .trained import Trained
from .windows import Windows, rule_for, settle, split_windows
from .zero_shot import Doubles, log_odds, softmax


@dataclass(frozen=True)
class Request:
    """`heads` names, for each question that was learnt, the trained model's question that answers it."""

    model: str
    questions: Questions
    windows: Windows
    trained: Trained | None
    heads: Mapping[str, str]

    def answer(self, states: Sequence[State]) -> list[Reply]:
        replies: dict[int, Reply] = {}
        accepted = {}
        for index, state in enumerate(states):
            try:
                accepted[index] = readable(state, MINILM if self.heads else ENTAILMENT)
            except JudgevetError as error:
                replies[index] = error
        texts = Texts(list(accepted.values()))
        shares = {**self._zero_shot(texts), **self._learnt(texts)} if accepted else {}
        for row, index in enumerate(accepted):
            seen = self.trained is not None and self.trained.has_seen(states[index])
            try:
                answers = {name: self._typed(name, shares[name][row]) for name in self.questions}
                replies[index] = SystemOneResponse(self.model, Usage(int(texts.tokens_read[row]), 0), answers, seen)
            except JudgevetError as error:
                replies[index] = error
        return [replies[index] for index in range(len(states))]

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
            parts = Texts([" ".join(words) for words in split_windows(text.split(), self.trained.window_words)])
            for name, each in self._predict(parts, ruled).items():
                shares[name].append(each)
        return shares

    def _predict(self, texts: Texts, names: set[str]) -> dict[str, Doubles]:
        if self.trained is None or not names:
            return {}
        neighbours = Neighbours(texts, self.trained.vectors)
        return {
            name: predict(self.questions[name], self.trained.recipes[head], self.trained.weights[head], neighbours)
            for name, head in self.heads.items()
            if name in names
        }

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
