"""The zero-shot model: questions and states in; log-odds, or the reason why there are none, out."""

from collections.abc import Mapping

import numpy as np

from judgevet import reasons
from judgevet.local.engine.models import MINILM, Pretrained
from judgevet.local.engine.runtime import encoder
from judgevet.local.texts import Texts
from judgevet.local.zero_shot.formulas import Doubles
from judgevet.local.zero_shot.grounds import Grounds
from judgevet.local.zero_shot.premises import Tokenized
from judgevet.local.zero_shot.reading import Plan, Reading
from judgevet.local.zero_shot.scores import Scores, score
from judgevet.questions import Question


def zero_shot(
    model: Pretrained, texts: Texts, readings: Mapping[str, Reading], *, check_grounds: bool = True
) -> dict[str, list[Scores]]:
    """By question, then by text."""
    tokenize = encoder(model).tokenize
    grounds = Grounds(tokenize, model.languages)
    results: dict[tuple[str, int], Scores] = {}
    plans: dict[tuple[str, int], tuple[Tokenized, Plan]] = {}
    for name, reading in readings.items():
        asked = Tokenized(reading, tokenize)
        foreign = _unread_question(reading, grounds) if check_grounds else None
        for row, state in enumerate(texts.states):
            plan = reading.plan(state)
            reason = foreign or plan.cannot_tell or (check_grounds and grounds.missing(plan.read, reading.asked))
            if reason:
                results[name, row] = Scores(np.zeros((1, len(reading.options) or 2)), cannot_tell=reason)
            else:
                plans[name, row] = asked, plan
    for (name, row), scores, tokens in zip(plans, *score(model, list(plans.values())), strict=True):
        results[name, row] = scores
        texts.tokens_read[row] += tokens
    return {name: [results[name, row] for row in range(len(texts))] for name in readings}


def _unread_question(reading: Reading, grounds: Grounds) -> str | None:
    """A "not" or an exception is found by English grammar. Only a bare Choice or Score may be in another language."""
    if grounds.is_foreign(reading.asked):
        return reasons.LANGUAGE
    if grounds.reads_only_english:
        return None
    sentences = [*reading.instructions.background, *(() if reading.options else reading.instructions.asked)]
    return reasons.QUESTION_LANGUAGE if any(map(Grounds(encoder(MINILM).tokenize).is_foreign, sentences)) else None


def pooled_log_odds(model: Pretrained, texts: Texts, question: Question) -> Doubles:
    """Of shape (texts, outcomes), averaged over windows. No text is turned down: labels show what it is worth."""
    by_text = zero_shot(model, texts, {"": Reading("", question)}, check_grounds=False)[""]
    return np.array([each.log_odds.mean(axis=0) for each in by_text])
