"""Answers with no training: each question becomes claims, and the entailment model weighs them against the state."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from judgevet.local.engine.models import ENTAILMENT
from judgevet.local.engine.runtime import Floats, encoder, token_count
from judgevet.local.engine.tokens import Tokenize, Tokens
from judgevet.local.texts import Texts
from judgevet.local.windows import split_windows
from judgevet.local.zero_shot.claim_limits import checked_claims, tokenized_claims
from judgevet.local.zero_shot.claims import SHORTLIST, is_catch_all, is_taxonomy, noul_claims, option_texts
from judgevet.questions import Choice, Noul, Question, Questions, Score

Doubles = NDArray[np.float64]

_MODEL_TOKENS = 512
# A Noul often turns on one sentence, which the model overlooks in a full window.
_NOUL_WINDOW = 128
# The model leans towards "no": its log-odds are even well below 0.
# benchmarks/local_calibration.py fits these two on training splits.
NOUL_SLOPE, EVEN_ODDS = 0.47, -3.3
_CLAIM_WEIGHT, _LIKENESS_WEIGHT = 0.3, 9.0


@dataclass
class _Plan:
    """The claims to weigh for one question, and which of them to weigh for each text."""

    claims: list[Tokens]
    chosen: NDArray[np.intp]
    likeness: Doubles | None = None


def log_odds(texts: Texts, questions: Questions) -> dict[str, list[Doubles]]:
    """By question, then by text: calibrated log-odds of shape (windows, outcomes). A Noul's outcomes are no, yes."""
    plans = {name: _plan(texts, question, claim_tokens(name, question)) for name, question in questions.items()}
    pairs: list[tuple[Tokens, Tokens]] = []
    spans: dict[str, list[slice]] = {name: [] for name in plans}
    for name, plan in plans.items():
        longest = max(map(len, plan.claims))
        for row, (tokens, chosen) in enumerate(zip(texts.entailment_tokens, plan.chosen, strict=True)):
            windows = premises(encoder(ENTAILMENT).tokenize, tokens, longest, questions[name])
            asked = [(window, plan.claims[claim]) for window in windows for claim in chosen]
            spans[name].append(slice(len(pairs), len(pairs) + len(asked)))
            pairs += asked
            texts.tokens_read[row] += sum(map(token_count, asked))
    entailed = encoder(ENTAILMENT).run(pairs, slice(1)).astype(np.float64)
    return {
        name: _calibrate(question, plans[name], [entailed[span] for span in spans[name]])
        for name, question in questions.items()
    }


def pooled_log_odds(texts: Texts, question: Question) -> Doubles:
    """Log-odds of shape (texts, outcomes), averaged over each text's windows."""
    return np.array([each.mean(axis=0) for each in log_odds(texts, {"": question})[""]])


def softmax(scores: Doubles) -> Doubles:
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=-1, keepdims=True))


def readings(texts: Texts, claim: str) -> Floats:
    """The entailment model's last hidden state as it weighs `claim` against each text: features to train on."""
    tokenize = encoder(ENTAILMENT).tokenize
    [asked] = tokenize([claim])
    pairs = [[(window, asked) for window in premises(tokenize, each, len(asked))] for each in texts.entailment_tokens]
    texts.tokens_read += [sum(map(token_count, each)) for each in pairs]
    return encoder(ENTAILMENT).run_pooled(pairs, slice(1, None))


def premises(tokenize: Tokenize, tokens: Tokens, claim_length: int, question: Question | None = None) -> list[Tokens]:
    """The state's windows. In quotation marks, the model takes a claim to be about the text itself."""
    opening, closing = ([], []) if question and is_taxonomy(question) else _quotation(tokenize)
    room = _MODEL_TOKENS - token_count([opening + closing, []]) - claim_length
    size = _NOUL_WINDOW if len(tokens) > room and isinstance(question, Noul) else room
    return [opening + window + closing for window in split_windows(tokens, size)]


@lru_cache(1)
def _quotation(tokenize: Tokenize) -> list[Tokens]:
    return tokenize(['Message: "', '"'])


def claim_tokens(name: str, question: Question) -> list[Tokens]:
    return tokenized_claims(name, checked_claims(name, question), encoder(ENTAILMENT).tokenize)


def _plan(texts: Texts, question: Question, tokens: list[Tokens]) -> _Plan:
    if not isinstance(question, Choice):
        return _Plan(tokens, np.tile(np.arange(len(tokens)), (len(texts), 1)))
    options = option_texts(question)
    # Unlike a BLAS product, einsum sums each row in the same order whatever rows come with it.
    likeness = np.einsum("td,od->to", texts.meanings, _embedded(tuple(options))).astype(np.float64)
    ties = np.broadcast_to(np.argsort(np.argsort(list(question.criteria))), likeness.shape)
    return _Plan(tokens, np.lexsort((ties, -likeness))[:, :SHORTLIST], likeness)


@lru_cache(64)
def _embedded(options: tuple[str, ...]) -> Floats:
    return Texts(options).meanings


def _calibrate(question: Question, plan: _Plan, entailed: list[Doubles]) -> list[Doubles]:
    by_window = [each.reshape(-1, plan.chosen.shape[1]) for each in entailed]
    if isinstance(question, Noul):
        bounds = np.cumsum([len(side) for side in noul_claims(question)[:-1]])
        return [_noul(*np.split(each - EVEN_ODDS, bounds, axis=1)) for each in by_window]
    if isinstance(question, Score):
        return [_CLAIM_WEIGHT * each for each in by_window]
    assert plan.likeness is not None
    catch_all = np.array([is_catch_all(label) for label in question.criteria])
    return [_choice(*row, catch_all) for row in zip(by_window, plan.chosen, plan.likeness, strict=True)]


def _noul(stated: Doubles, yes: Doubles, no: Doubles) -> Doubles:
    """The statement and the best description of yes are averaged. A description of no counts only where it holds."""
    affirming = [side.max(axis=1) for side in (stated, yes) if side.size]
    support = np.mean(affirming, axis=0) - no.max(axis=1, initial=0) if affirming else -no.max(axis=1)
    return np.stack([np.zeros(len(support)), NOUL_SLOPE * support], axis=1)


def _choice(entailed: Doubles, chosen: NDArray[np.intp], likeness: Doubles, catch_all: NDArray[np.bool_]) -> Doubles:
    # A label off the shortlist is taken to be as little entailed as the worst on it.
    support = np.repeat(entailed.min(axis=1, keepdims=True), len(likeness), axis=1)
    support[:, chosen] = entailed
    scores: Doubles = _CLAIM_WEIGHT * support + _LIKENESS_WEIGHT * likeness
    # "Other" says little to entail, so it gets at least even odds and the labels' usual likeness.
    floor = _CLAIM_WEIGHT * EVEN_ODDS + _LIKENESS_WEIGHT * np.sort(likeness).mean()
    scores[:, catch_all] = np.maximum(scores[:, catch_all], floor)
    return scores
