"""How much work a request is, counted before any of it is done, and refused past a limit.

A state and a question can each be within their limits while the work, which is their product, takes hours: the
entailment model reads every window of the state once with every claim. So work is counted in the tokens that it will
read. Counting needs only a tokenizer, and stops at the limit, so a refusal is quick and a dry run can make it too.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from judgevet import limits
from judgevet.errors import ErrorKind, ProviderRequestError
from judgevet.local.engine.models import ENTAILMENT, MINILM, Pretrained
from judgevet.local.engine.runtime import token_count
from judgevet.local.engine.tokens import Tokenize, Tokens
from judgevet.local.texts import checked_prose
from judgevet.local.trained.manifest import Manifest
from judgevet.local.windows import Windows, rule_for, word_windows
from judgevet.local.zero_shot.claim_limits import checked_claims, require_few_claims, tokenized_claims
from judgevet.local.zero_shot.claims import SHORTLIST
from judgevet.local.zero_shot.scores import premises
from judgevet.providers.cancellation import stop_if_cancelled
from judgevet.questions import Choice, Noul, Question, Questions
from judgevet.state import State

# The embedding model is about ten times as fast as the entailment model, and a token is about four characters.
_EMBEDDED_CHARACTERS_A_TOKEN = 40


class _Reading(NamedTuple):
    """Claims that are each weighed against every window. `question` is None for a trained model's own claim."""

    claim_lengths: list[int]
    question: Question | None


class Workload:
    """The work that one set of questions makes. `heads` names the trained question that answers each learnt one."""

    def __init__(
        self,
        questions: Questions,
        windows: Windows,
        manifest: Manifest | None,
        heads: Mapping[str, str],
        tokenizer: Callable[[Pretrained], Tokenize],
    ) -> None:
        self._tokenizer = tokenizer
        self._state_reader = MINILM if heads else ENTAILMENT
        self._claims = self._claim_characters = 0
        self._of_whole: list[_Reading] = []
        self._of_parts: list[_Reading] = []
        self._part_words: int | None = None
        for name, question in questions.items():
            stop_if_cancelled()
            if manifest is None or name not in heads:
                self._of_whole.append(self._zero_shot(name, question))
                continue
            readings = self._of_whole
            if isinstance(question, Noul) and rule_for(windows, name):
                readings, self._part_words = self._of_parts, manifest.window_words
            recipe = manifest.questions[heads[name]]
            if recipe.zero_shot_weight:
                readings.append(self._zero_shot(name, question))
            if recipe.claim is not None:
                [claim] = self._tokenize([recipe.claim])
                readings.append(_Reading([len(claim)], None))

    def measure(self, state: State) -> tuple[str, int]:
        """The state as prose, and its work in tokens. Raises where either is over its limit."""
        text = checked_prose(state, lambda texts: self._tokenizer(self._state_reader)(texts))
        work = (len(text) + self._claim_characters) // _EMBEDDED_CHARACTERS_A_TOKEN
        work = self._add_work(work, [text], self._of_whole)
        if self._part_words is not None:
            work = self._add_work(work, word_windows(text, self._part_words), self._of_parts)
        return text, work

    def _zero_shot(self, name: str, question: Question) -> _Reading:
        claims = checked_claims(name, question)
        self._claims += len(claims)
        self._claim_characters += sum(map(len, claims))
        require_few_claims(self._claims, self._claim_characters)
        lengths = sorted(map(len, tokenized_claims(name, claims, self._tokenize)), reverse=True)
        # Which labels make the shortlist is not known yet, so the longest are counted.
        return _Reading(lengths[:SHORTLIST] if isinstance(question, Choice) else lengths, question)

    def _add_work(self, work: int, texts: list[str], readings: list[_Reading]) -> int:
        if not readings:
            return work
        for tokens in self._tokenize(texts):
            for lengths, question in readings:
                windows = premises(self._tokenizer(ENTAILMENT), tokens, max(lengths), question)
                work += len(windows) * (len(lengths) * token_count([windows[0], []]) + sum(lengths))
                if work > limits.LOCAL_WORK_TOKENS:
                    raise ProviderRequestError(
                        f"the request is over the local model's limit of {limits.LOCAL_WORK_TOKENS:,} tokens of work, "
                        "since it reads the whole state again for each question, label and level; shorten the state, "
                        "ask fewer questions at once, or train a model",
                        kind=ErrorKind.TOO_LONG,
                    )
        return work

    def _tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        return self._tokenizer(ENTAILMENT)(texts)
