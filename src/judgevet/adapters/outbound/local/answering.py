"""From states and questions to replies."""

from collections.abc import Sequence

from judgevet.answers import Answer, NoulAnswer, SystemOneResponse, Usage, choice_answer, score_answer
from judgevet.errors import JudgevetError
from judgevet.providers import Reply
from judgevet.questions import Choice, Noul, Question, Questions
from judgevet.state import State, require_content

from .claims import prose
from .runtime import encoder
from .store import ENTAILMENT
from .windows import STATE_CHARACTERS, STATE_TOKENS, Windows, rule_for, settle, too_long
from .zero_shot import Doubles, Texts, log_odds, softmax


def readable(state: State) -> str:
    text = prose(require_content(state))
    if len(text) > STATE_CHARACTERS:
        raise too_long()
    if len(text.encode()) > STATE_TOKENS // 8 and len(encoder(ENTAILMENT).tokenize([text])[0]) > STATE_TOKENS:
        raise too_long()
    return text


def answer(states: Sequence[State], questions: Questions, model: str, windows: Windows) -> list[Reply]:
    replies: dict[int, Reply] = {}
    accepted = {}
    for index, state in enumerate(states):
        try:
            accepted[index] = readable(state)
        except JudgevetError as error:
            replies[index] = error
    texts = Texts(list(accepted.values()))
    scores = log_odds(texts, questions) if accepted else {}
    for row, index in enumerate(accepted):
        try:
            answers = {
                name: _typed(name, question, softmax(scores[name][row]), windows)
                for name, question in questions.items()
            }
            replies[index] = SystemOneResponse(model, Usage(int(texts.tokens_read[row]), 0), answers)
        except JudgevetError as error:
            replies[index] = error
    return [replies[index] for index in range(len(states))]


def _typed(name: str, question: Question, by_window: Doubles, windows: Windows) -> Answer:
    if isinstance(question, Noul):
        return NoulAnswer(settle(name, by_window[:, 1].tolist(), rule_for(windows, name)))
    shares = by_window.mean(axis=0).tolist()
    if isinstance(question, Choice):
        return choice_answer(dict(zip(question.criteria, shares, strict=True)))
    return score_answer(question.criteria, shares)
