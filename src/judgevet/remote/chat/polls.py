"""A question as polls, and the answer that their results add up to.

A poll asks for one key, such as "yes" or "B", so that the first token of the reply says everything. Models favour some
places in a list. So labels are sorted, which makes the order that they were written in irrelevant, and a list is put
both ways round, which evens out what is left.

There are too many labels for a letter each in a large Choice. There each gets a code such as C7, whose first token
picks out a group of about ten. The likeliest labels then meet in a final with a letter each.
"""

from collections.abc import Generator, Sequence
from typing import NamedTuple

from judgevet.answers import Answer, NoulAnswer, order_free_choice, score_answer
from judgevet.questions import Choice, Noul, Question
from judgevet.remote.chat.modes import Mode

LETTERS = "ABCDEFGHJKLMNOPQRSTUVWXYZ"  # with no I, which is how a refusal starts
_GROUP = 10
_FINALISTS = 20

Outcome = bool | str | int  # yes or no; a label; a level
Shares = dict[Outcome, float]
Poll = dict[str, Outcome]  # by key, in the order that the model sees


class Polling(NamedTuple):
    question: Question
    mode: Mode

    def run(self) -> Generator[list[Poll], list[Shares], Answer]:
        """Yields a round of polls, and is sent their results."""
        shares = _mean((yield self.first_round()))
        if self._has_final():
            finalists = sorted(sorted(shares), key=lambda label: -shares[label])[:_FINALISTS]
            final = _mean((yield self._round(sorted(finalists))))
            held = sum(shares[label] for label in finalists)
            shares |= {label: held * share for label, share in final.items()}
        return self._answer({outcome: min(1.0, share) for outcome, share in shares.items()})

    def first_round(self) -> list[Poll]:
        question = self.question
        if isinstance(question, Noul):
            return [{"yes": True, "no": False}]
        return self._round(sorted(question.criteria) if isinstance(question, Choice) else range(len(question.criteria)))

    def poll_count(self) -> int:
        return len(self.first_round()) * (2 if self._has_final() else 1)

    def _has_final(self) -> bool:
        return self.mode == "logprobs" and len(self.question.criteria or ()) > len(LETTERS)

    def _round(self, outcomes: Sequence[Outcome]) -> list[Poll]:
        """A model that states its probabilities weighs the whole list before it speaks, and is asked once."""
        orders = [outcomes, outcomes[::-1]] if self.mode == "logprobs" else [outcomes]
        return [dict(zip(_keys(outcomes), order, strict=False)) for order in orders]

    def _answer(self, shares: Shares) -> Answer:
        question = self.question
        if isinstance(question, Noul):
            return NoulAnswer(shares[True])
        if isinstance(question, Choice):
            return order_free_choice({label: shares[label] for label in question.criteria})
        return score_answer(question.criteria, [shares[level] for level in range(len(question.criteria))])


def _keys(outcomes: Sequence[Outcome]) -> list[str]:
    if len(outcomes) <= len(LETTERS):
        labels = {str(outcome).upper() for outcome in outcomes}
        return sorted(LETTERS, key=labels.__contains__)  # "A. B" would leave it open which of the two an answer means
    size = max(_GROUP, -(-len(outcomes) // len(LETTERS)))
    return [f"{letter}{number}" for letter in LETTERS for number in range(size)]


def _mean(results: list[Shares]) -> Shares:
    return {outcome: sum(each[outcome] for each in results) / len(results) for outcome in results[0]}
