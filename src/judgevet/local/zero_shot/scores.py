"""Carry out plans: weigh their claims, and turn what the model says into calibrated log-odds."""

import itertools
from collections.abc import Container, Generator, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from judgevet import reasons
from judgevet.local.embedding import Embedder
from judgevet.local.engine.models import MINILM, MULTILINGUAL_MINILM, Pretrained
from judgevet.local.engine.runtime import Floats, encoder, token_count
from judgevet.local.engine.tokens import Tokens
from judgevet.local.zero_shot.calibration import calibration_of
from judgevet.local.zero_shot.conditions import CONDITIONAL
from judgevet.local.zero_shot.formulas import Doubles, Formula, claims_in, evaluate
from judgevet.local.zero_shot.premises import SHORT_TEXT, Tokenized
from judgevet.local.zero_shot.reading import Plan
from judgevet.questions import Score

Pair = tuple[Tokens, Tokens]

# The first labels are weighed together, as many as fit in this many tokens. With this few, all are.
_FIRST_TOKENS, _FEW_LABELS = 256, 4
_TOPIC_LIKENESS = 0.2


class Scores(NamedTuple):
    """`log_odds` has shape (windows, outcomes); a Noul's are no and yes. `topics` are the labels the text is on."""

    log_odds: Doubles
    topics: Container[int] = ()
    cannot_tell: str | None = None


# Yields the pairs that it needs, is sent their log-odds of entailment, and may then ask for more.
_Weighing = Generator[list[Pair], Doubles, Scores]


def score(model: Pretrained, plans: Sequence[tuple[Tokenized, Plan]]) -> tuple[list[Scores], list[int]]:
    """The scores of each plan, and the tokens read for it. What the plans ask for in one round is run together."""
    texts = list(dict.fromkeys(plan.premise for _, plan in plans))
    tokens = dict(zip(texts, encoder(model).tokenize(texts), strict=True))
    with_options = list(dict.fromkeys(plan.premise for asked, plan in plans if asked.reading.options))
    meanings = _Meanings(MINILM if model.languages == ("en",) else MULTILINGUAL_MINILM, with_options)
    scorers = {asked: _Scorer(model, asked, meanings) for asked in {asked for asked, _ in plans}}
    weighings = [scorers[asked].weigh(plan, tokens[plan.premise]) for asked, plan in plans]
    waiting = {index: next(weighing) for index, weighing in enumerate(weighings)}
    results, read = {}, [0] * len(plans)
    while waiting:
        entailed = iter(_entailed(model, [pair for pairs in waiting.values() for pair in pairs]))
        for index, pairs in list(waiting.items()):
            read[index] += sum(map(token_count, pairs))
            try:
                waiting[index] = weighings[index].send(np.fromiter(itertools.islice(entailed, len(pairs)), float))
            except StopIteration as done:
                results[index] = done.value
                del waiting[index]
    return [results[index] for index in range(len(plans))], read


def softmax(scores: Doubles) -> Doubles:
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=-1, keepdims=True))


class _Meanings:
    """Embeddings of the texts that options are weighed against. With no such text, no model is loaded."""

    def __init__(self, model: Pretrained, texts: list[str]) -> None:
        if texts:
            self._embedder = Embedder(model)
            self._of_texts = dict(zip(texts, self._embedder.meanings(texts), strict=True))

    def likeness(self, text: str, windows: int, options: tuple[str, ...]) -> Doubles:
        """Of shape (windows, options)."""
        of_options = _embedded(self._embedder.model, options)
        # Unlike a BLAS product, einsum sums each row in the same order whatever rows come with it.
        if windows == 1:
            return np.asarray(np.einsum("d,od->o", self._of_texts[text], of_options)[None], float)
        likeness = np.einsum("wd,od->wo", self._embedder.window_meanings(text), of_options).astype(float)
        # The two models cut a text at slightly different places, so a window takes the better of two that overlap it.
        at = np.linspace(0, len(likeness) - 1, windows)
        return np.asarray(np.maximum(likeness[np.floor(at).astype(int)], likeness[np.ceil(at).astype(int)]))


class _Scorer:
    def __init__(self, model: Pretrained, asked: Tokenized, meanings: _Meanings) -> None:
        self._model, self._asked, self._reading, self._meanings = model, asked, asked.reading, meanings
        self._constants = calibration_of(model)
        self._leanings = self._leanings_of_claims()

    def weigh(self, plan: Plan, tokens: Tokens) -> _Weighing:
        if plan.comparison is not None:
            return self._compare(plan, tokens)
        windows = self._asked.windows(tokens)
        if not self._reading.options:
            return self._noul(self._asked.formula_for(tokens), windows, self._asked.plain_windows(plan))
        options = tuple(option.text for option in self._reading.options)
        return self._options(tokens, windows, self._meanings.likeness(plan.premise, len(windows), options))

    def _leanings_of_claims(self) -> Mapping[str, float]:
        """How much more than usual the model believes each claim of texts that say nothing about it."""
        asked = self._asked
        if not asked.unrelated:
            return dict.fromkeys(asked.claims, 0.0)
        means = _mean_entailed(self._model, _frozen(asked.unrelated), _frozen(asked.claims.values()))
        return dict(zip(asked.claims, means - self._constants.usual_when_unrelated, strict=True))

    def _noul(self, formula: Formula, windows: list[Tokens], plain_windows: list[Tokens]) -> _Weighing:
        """A claim that the model finds only in a stack trace's frames may or may not be there."""
        slope = self._constants.noul_slope
        support = yield from self._support(formula, windows)
        whole = slope * evaluate(formula, support)
        if not plain_windows:
            return _yes_or_no(whole)
        in_prose = yield from self._support(formula, plain_windows)
        capped = {claim: np.minimum(row, in_prose[claim].max()) for claim, row in support.items()}
        plain = slope * evaluate(formula, capped)
        if (whole * plain < 0).any():
            return _unable(reasons.NO_PROSE)
        return _yes_or_no(np.where(np.abs(plain) < np.abs(whole), plain, whole))

    def _support(self, formula: Formula, windows: list[Tokens]) -> Generator[list[Pair], Doubles, dict[str, Doubles]]:
        constants, claims = self._constants, list(dict.fromkeys(claims_in(formula)))
        entailed = yield [(window, self._asked.claims[claim]) for claim in claims for window in windows]
        return {
            claim: row - constants.noul_doubt * max(0, self._leanings[claim]) - constants.even_odds
            for claim, row in zip(claims, entailed.reshape(len(claims), -1), strict=True)
        }

    def _compare(self, plan: Plan, tokens: Tokens) -> _Weighing:
        """Each sentence needs the support of some window of the source."""
        assert plan.comparison is not None
        weakest = []
        for windows, claims in self._asked.checks(plan, tokens):
            entailed = yield [(window, claim) for claim in claims for window in windows]
            weakest.append(entailed.reshape(len(claims), -1).max(axis=1).min())
        support = self._constants.comparison_slope * (np.mean(weakest, keepdims=True) - self._constants.comparison_even)
        if support[0] > 0 and self._model.languages == ("en",):  # the probes are in English
            entailed = yield self._asked.probes(plan)
            if (entailed[::2] - entailed[1::2] > CONDITIONAL).any():
                return _unable(reasons.CONDITION)
        if plan.comparison.relation == "contradicts":
            # What is supported is not contradicted. What is not may be contradicted, or just be about something else.
            if support[0] < 0:
                return _unable(reasons.COMPARISON)
            support = -support
        return _yes_or_no(-support if plan.comparison.denied else support)

    def _options(self, tokens: Tokens, windows: list[Tokens], likeness: Doubles) -> _Weighing:
        constants, options = self._constants, self._reading.options
        is_score = isinstance(self._reading.question, Score)
        weights = constants.score if is_score else constants.choice if self._asked.unrelated else constants.taxonomy
        head_start, first = weights.likeness * likeness, len(options)
        if not is_score and len(options) > _FEW_LABELS:
            # The longer a text is, the more topics the entailment model finds in it, and the more its gist says.
            head_start *= np.clip(len(windows[0]) / SHORT_TEXT, 1, 2)
            first = max(1, _FIRST_TOKENS // (len(windows[0]) + self._asked.longest))
        entailed, leanings = yield from self._weigh_options(tokens, windows, head_start, first)
        support = entailed - weights.doubt * leanings - constants.even_odds
        scores = np.nan_to_num(support, nan=constants.unweighed) + head_start
        # A fallback holds where nothing else does: it gets about even odds, and the usual likeness of the options.
        floor = constants.fallback + np.sort(head_start).mean(axis=1, keepdims=True)
        fallbacks = np.array([option.fallback for option in options])
        scores = np.where(fallbacks, np.fmax(support + head_start, floor), scores)
        topics = ~fallbacks & (likeness.mean(axis=0) >= _TOPIC_LIKENESS)
        return Scores(weights.slope * scores, np.flatnonzero(topics).tolist())

    def _weigh_options(
        self, tokens: Tokens, windows: list[Tokens], head_start: Doubles, first: int
    ) -> Generator[list[Pair], Doubles, tuple[Doubles, Doubles]]:
        """By window and option, its log-odds (NaN if it was not weighed) and its leaning. Each is the mean of those of
        its best claim and its best case.

        After the `first` few, options are weighed one by one, until the next could not win even if it were backed.
        """
        groups = [self._asked.claims_for(option, tokens) for option in self._reading.options]
        entailed, leanings = np.full(head_start.shape, np.nan), np.zeros(head_start.shape)
        most = self._asked.most_options(len(windows))
        queues = {window: self._by_likeness(row)[:most] for window, row in enumerate(head_start)}
        turn = [(window, option) for window, queue in queues.items() for option in queue[:first]]
        for position in itertools.count(first):
            asked = [(window, claim) for window, option in turn for group in groups[option] for claim in group]
            values = yield [(windows[window], self._asked.claims[claim]) for window, claim in asked]
            found = dict(zip(asked, values.tolist(), strict=True))
            for window, option in turn:
                best = [max((found[window, claim], self._leanings[claim]) for claim in each) for each in groups[option]]
                entailed[window, option], leanings[window, option] = np.mean(best, axis=0)
            to_beat = np.nan_to_num(entailed + head_start, nan=-np.inf).max(axis=1) - self._constants.backed
            queues = {
                window: queue
                for window, queue in queues.items()
                if position < len(queue) and head_start[window, queue[position]] > to_beat[window]
            }
            if not (turn := [(window, queue[position]) for window, queue in queues.items()]):
                break
        return entailed, leanings

    def _by_likeness(self, likeness: Doubles) -> list[int]:
        options = self._reading.options
        weighable = [index for index, option in enumerate(options) if option.claims]
        return sorted(weighable, key=lambda index: (-likeness[index], options[index].name))


def _yes_or_no(log_odds: Doubles) -> Scores:
    return Scores(np.stack([np.zeros(len(log_odds)), log_odds], axis=1))


def _unable(reason: str) -> Scores:
    return Scores(np.zeros((1, 2)), cannot_tell=reason)


def _entailed(model: Pretrained, pairs: Sequence[Sequence[Tokens]]) -> Doubles:
    return encoder(model).run(pairs, slice(1))[:, 0].astype(np.float64) if pairs else np.empty(0)


_Frozen = tuple[tuple[int, ...], ...]


def _frozen(sequences: Iterable[Tokens]) -> _Frozen:
    return tuple(map(tuple, sequences))


@lru_cache(256)
def _mean_entailed(model: Pretrained, premises: _Frozen, claims: _Frozen) -> Doubles:
    pairs = [(list(premise), list(claim)) for claim in claims for premise in premises]
    return np.asarray(_entailed(model, pairs).reshape(len(claims), len(premises)).mean(axis=1))


@lru_cache(64)
def _embedded(model: Pretrained, options: tuple[str, ...]) -> Floats:
    return Embedder(model).meanings(options)
