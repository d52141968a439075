"""A plan as tokens: the windows of its text, and its claims. Both the count of the work and the work start here."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from judgevet.local.engine.runtime import token_count
from judgevet.local.engine.tokens import Tokenize, Tokens
from judgevet.local.windows import split_windows
from judgevet.local.zero_shot.claim_limits import tokenized_claims
from judgevet.local.zero_shot.conditions import is_reply, probes_of
from judgevet.local.zero_shot.formulas import Formula, claims_in, in_one_wording
from judgevet.local.zero_shot.options import SHORTLIST, Option, is_taxonomy
from judgevet.local.zero_shot.reading import Plan, Reading
from judgevet.local.zero_shot.stack_traces import without_frames
from judgevet.questions import Score

_MODEL_TOKENS = 512
# Some models put two markers between a pair of texts.
_PAIR_TOKENS = _MODEL_TOKENS - 1
# An answer often turns on one sentence, which the model overlooks in a full window.
_SMALL_WINDOW = 128
# A sentence to check that is longer than this is weighed in parts.
_CHECKED_TOKENS = 128
# Conditions are looked for in this much of a claim's passage.
_PASSAGE_TOKENS = 256
# How many labels a window of a long text is weighed against, at most.
_LONG_SHORTLIST = 4
SHORT_TEXT = 64
_CASES_TEXT = 128
# A claim is also weighed against these, to see how far the model believes it of any text.
UNRELATED = (
    "The weather was mild on Tuesday.",
    "Thanks, I will have a look at it later.",
    "Please see the attached file for details.",
)


class Tokenized:
    """A question's claims as tokens, and what goes round each window of a state."""

    def __init__(self, reading: Reading, tokenize: Tokenize) -> None:
        self.reading, self._tokenize = reading, tokenize
        self.claims = dict(zip(reading.claims, tokenized_claims(reading.name, reading.claims, tokenize), strict=True))
        self.longest = max(map(len, self.claims.values()), default=0)
        [background] = tokenized_claims(reading.name, [reading.background], tokenize)
        opening, self._closing = ([], []) if is_taxonomy(reading.question) else _quotation(tokenize)
        self._opening = background + opening
        self.unrelated = [] if is_taxonomy(reading.question) else [self._framed(each) for each in tokenize(UNRELATED)]

    def windows(self, tokens: Tokens) -> list[Tokens]:
        room = _PAIR_TOKENS - token_count([self._framed([]), []]) - self.longest
        size = room if len(tokens) <= room else min(max(room, 32), _SMALL_WINDOW)
        return [self._framed(window) for window in split_windows(tokens, size)]

    def plain_windows(self, plan: Plan) -> list[Tokens]:
        """Those of the text without its stack frames. There are none if it has no frames."""
        plain = without_frames(plan.premise)
        return [] if plain is None else self.windows(self._tokenize([plain])[0])

    def formula_for(self, tokens: Tokens) -> Formula:
        formula = self.reading.formula
        assert formula is not None
        return formula if len(tokens) <= SHORT_TEXT else in_one_wording(formula)

    def claims_for(self, option: Option, tokens: Tokens) -> list[list[str]]:
        """Its claims, and its cases if the text is short enough to read again for each."""
        return [option.claims, option.cases] if option.cases and len(tokens) <= _CASES_TEXT else [option.claims]

    def most_options(self, windows: int) -> int:
        is_score = isinstance(self.reading.question, Score)
        return len(self.reading.options) if is_score else SHORTLIST if windows == 1 else _LONG_SHORTLIST

    def work(self, plan: Plan, tokens: Tokens) -> int:
        """The most tokens that the model may read for the plan."""
        if plan.comparison is not None:
            checks = self.checks(plan, tokens)
            probing = (
                pair_tokens([tokens[:_PASSAGE_TOKENS]], checks[0].claims) if is_reply(plan.comparison.checked) else 0
            )
            return sum(pair_tokens(*each) for each in checks) + 2 * probing
        windows = self.windows(tokens)
        if not self.reading.options:
            claims = [self.claims[claim] for claim in set(claims_in(self.formula_for(tokens)))]
            windows += self.plain_windows(plan)
        else:
            by_option = [
                [self.claims[claim] for group in self.claims_for(option, tokens) for claim in group]
                for option in self.reading.options
            ]
            by_option.sort(key=lambda each: (len(each), sum(map(len, each))), reverse=True)
            claims = [claim for each in by_option[: self.most_options(len(windows))] for claim in each]
        return pair_tokens(windows, claims)

    def setup_work(self) -> int:
        return pair_tokens(self.unrelated, list(self.claims.values()))

    def checks(self, plan: Plan, tokens: Tokens) -> list[Check]:
        """A comparison's source against the checked sentences. For "the same", also the other way round."""
        assert plan.comparison is not None
        checks = [_check(tokens, self._tokenize(plan.claims))]
        if plan.comparison.relation == "same":
            checks.append(_check(self._tokenize([" ".join(plan.claims)])[0], [tokens]))
        return checks

    def probes(self, plan: Plan) -> list[tuple[Tokens, Tokens]]:
        """In twos: a passage with a claim's hedged wording, and with its universal one."""
        assert plan.comparison is not None
        found = probes_of(plan.claims, plan.premise, plan.beside) if is_reply(plan.comparison.checked) else ()
        return [
            (passage[:_PASSAGE_TOKENS], wording)
            for passage, *wordings in (self._tokenize(list(probe)) for probe in found)
            if max(map(len, wordings)) <= _CHECKED_TOKENS
            for wording in wordings
        ]

    def _framed(self, tokens: Tokens) -> Tokens:
        return self._opening + tokens + self._closing


class Check(NamedTuple):
    windows: list[Tokens]
    claims: list[Tokens]


def _check(source: Tokens, sentences: Sequence[Tokens]) -> Check:
    claims = [part for sentence in sentences for part in split_windows(sentence, _CHECKED_TOKENS)]
    return Check(split_windows(source, _PAIR_TOKENS - token_count([[], max(claims, key=len)])), claims)


def pair_tokens(windows: Sequence[Tokens], claims: Sequence[Tokens]) -> int:
    return len(claims) * sum(token_count([window, []]) for window in windows) + len(windows) * sum(map(len, claims))


def quoted_windows(tokenize: Tokenize, tokens: Tokens, claim_length: int) -> list[Tokens]:
    """Full windows, as a trained model reads them."""
    opening, closing = _quotation(tokenize)
    room = _MODEL_TOKENS - token_count([opening + closing, []]) - claim_length
    return [opening + window + closing for window in split_windows(tokens, room)]


@lru_cache(2)
def _quotation(tokenize: Tokenize) -> list[Tokens]:
    """In quotation marks, the model takes a claim to be about the text itself."""
    return tokenize(['Message: "', '"'])
