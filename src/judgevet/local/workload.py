"""How much work a request is, counted before any of it is done, and refused past a limit.

A state and a question can each be within their limits while the work, which is their product, takes hours: the
entailment model reads every window of the state once with every claim. So work is counted in the tokens that it will
read. Counting needs only a tokenizer, and stops at the limit, so a refusal is quick and a dry run can make it too.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from judgevet import limits
from judgevet.errors import ErrorKind, ProviderRequestError
from judgevet.local.engine.models import Pretrained
from judgevet.local.engine.tokens import Tokenize, Tokens
from judgevet.local.texts import checked_prose
from judgevet.local.trained.manifest import Manifest
from judgevet.local.windows import Windows, rule_for, word_windows
from judgevet.local.zero_shot.claim_limits import require_few_claims
from judgevet.local.zero_shot.premises import Tokenized, pair_tokens, quoted_windows
from judgevet.local.zero_shot.reading import Reading
from judgevet.providers.cancellation import stop_if_cancelled
from judgevet.questions import Noul, Question, Questions
from judgevet.state import State

# The embedding model is about ten times as fast as the entailment model, and a token is about four characters.
_EMBEDDED_CHARACTERS_A_TOKEN = 40

# A question that is weighed as it is zero-shot, or the one claim that a trained model reads a text by.
_Pass = Tokenized | Tokens


class Workload:
    """The work that one set of questions makes. `heads` names the trained question that answers each learnt one.

    `readings` are of the other questions, which the `entailment` model answers.
    """

    def __init__(
        self,
        questions: Questions,
        windows: Windows,
        manifest: Manifest | None,
        heads: Mapping[str, str],
        entailment: Pretrained,
        tokenizer: Callable[[Pretrained], Tokenize],
    ) -> None:
        self.entailment, self._tokenizer = entailment, tokenizer
        self.readings: dict[str, Reading] = {}
        self._state_reader = manifest.features.encoder if manifest and heads else entailment
        self._claims = self._claim_characters = self._setup_work = 0
        self._of_whole: list[_Pass] = []
        self._of_parts: list[_Pass] = []
        self._part_words: int | None = None
        for name, question in questions.items():
            stop_if_cancelled()
            if manifest is None or name not in heads:
                self._of_whole.append(asked := self._zero_shot(name, question))
                self.readings[name] = asked.reading
                asked.reading.require_usable()
                continue
            passes = self._of_whole
            if isinstance(question, Noul) and rule_for(windows, name):
                passes, self._part_words = self._of_parts, manifest.window_words
            recipe = manifest.questions[heads[name]]
            if recipe.zero_shot_weight and not manifest.features.pictures:
                passes.append(self._zero_shot(name, question))
            if recipe.claim is not None:
                passes += tokenizer(entailment)([recipe.claim])

    def measure(self, state: State) -> tuple[str, int]:
        """The state as prose, and its work in tokens. Raises where either is over its limit."""
        text = checked_prose(state, lambda texts: self._tokenizer(self._state_reader)(texts))
        work = self._setup_work + (len(text) + self._claim_characters) // _EMBEDDED_CHARACTERS_A_TOKEN
        work = self._add_work(work, state, text, self._of_whole)
        for part in word_windows(text, self._part_words) if self._part_words else ():
            work = self._add_work(work, part, part, self._of_parts)
        return text, work

    def to_json(self, state: State | None) -> dict[str, Any]:
        """What the zero-shot model will weigh and skip, by question."""
        return {name: reading.to_json(state) for name, reading in self.readings.items()}

    def _zero_shot(self, name: str, question: Question) -> Tokenized:
        reading = Reading(name, question)
        self._claims += len(reading.claims)
        self._claim_characters += sum(map(len, reading.claims))
        require_few_claims(self._claims, self._claim_characters)
        asked = Tokenized(reading, self._tokenizer(self.entailment))
        self._setup_work += asked.setup_work()
        return asked

    def _add_work(self, work: int, state: State, text: str, passes: list[_Pass]) -> int:
        tokens_of = cache(lambda premise: self._tokenizer(self.entailment)([premise])[0])
        for each in passes:
            stop_if_cancelled()
            if not isinstance(each, Tokenized):
                work += pair_tokens(
                    quoted_windows(self._tokenizer(self.entailment), tokens_of(text), len(each)), [each]
                )
            elif not (plan := each.reading.plan(state)).cannot_tell:
                work += each.work(plan, tokens_of(plan.premise))
            if work > limits.LOCAL_WORK_TOKENS:
                raise ProviderRequestError(
                    f"the request is over the local model's limit of {limits.LOCAL_WORK_TOKENS:,} tokens of work, "
                    "since it reads the whole state again for each question, label and level; shorten the state, "
                    "ask fewer questions at once, or train a model",
                    kind=ErrorKind.TOO_LONG,
                )
        return work
