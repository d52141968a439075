"""A record's answers as flat columns, which the CSV export and data frames share."""

import msgspec

from judgevet.answers import Answer, ChoiceAnswer, NoulAnswer
from judgevet.records.format import Record

DETAIL_COLUMN = "judgevet_detail"
ANSWER_PREFIX = "answer."
PROBABILITY_PREFIX = "probability."

decode_answer = msgspec.json.Decoder(Answer).decode


def saved_answer(record: Record, question: str) -> Answer | None:
    try:
        answer: Answer = decode_answer((record.answers or {}).get(question, b""))
    except msgspec.DecodeError, RecursionError:
        return None
    return answer


def flat_answer(answer: Answer | None) -> tuple[bool | str | float | None, float | None]:
    """The answer, and a probability to sort by: of yes, of the selected label, or of the likeliest level."""
    if answer is None or answer.cannot_tell:
        return None, None
    if isinstance(answer, NoulAnswer):
        return answer.noul > 0.5, answer.noul
    if isinstance(answer, ChoiceAnswer):
        return answer.choice, (answer.probabilities or {}).get(answer.choice)
    return answer.score, max((answer.probabilities or {}).values(), default=None)
