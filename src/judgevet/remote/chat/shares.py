"""From what a chat model said to a probability for each outcome of a poll, with no certainty added."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from judgevet import reasons
from judgevet.answers import Usage
from judgevet.documents import RepeatedKeys, load_json
from judgevet.errors import ErrorKind, InputError, JevResponseError
from judgevet.remote.chat.modes import Mode
from judgevet.remote.chat.polls import LETTERS, Poll, Shares

NO_LOGPROBS = "this model gives no log-probabilities; add +stated to its name in `model`, and it will state its own"
# With less of the probability than this on the keys, the model was about to say something else.
_LEAST_HELD = 0.5
_MOST_HELD = 1.2
_LEAST_SHARE = 1e-9
_DECORATION = " \t\r\n*_\"'`.,:!()[]\u0120\u2581"  # the last two are how some servers spell a token's leading space
_SYNONYMS = {"true": "yes", "false": "no"}
_THINKING = r"\s*(?:<\W?(?:think|thought|channel|reason)|\[THINK)"


class Said(Struct, frozen=True, kw_only=True):
    """One reply. `candidates` are the likeliest first tokens with their log-probabilities, if it listed any."""

    model: str
    usage: Usage
    text: str = ""
    candidates: list[tuple[str, float]] = []
    refused: bool = False
    thought: bool = False
    request_id: str | None = None


class CannotTell(Exception):
    def __init__(self, reason: str) -> None:
        self.reason = reason


def shares_of(said: Said, poll: Poll, mode: Mode) -> Shares:
    if said.refused:
        raise CannotTell(reasons.REFUSED)
    return _from_logprobs(said, poll) if mode == "logprobs" else _from_statement(said.text, poll)


def _from_logprobs(said: Said, poll: Poll) -> Shares:
    if said.thought:
        raise CannotTell(reasons.THINKING)
    if not said.candidates:
        if said.text == "\ufffd":  # llama.cpp lists nothing if the token that it drew is half a character
            raise CannotTell(reasons.NO_ANSWER)
        raise JevResponseError(NO_LOGPROBS, kind=ErrorKind.CAPABILITY)
    chances = [(token, math.exp(min(logprob, 1.0))) for token, logprob in said.candidates]
    total = sum(chance for _, chance in chances)
    if not total <= _MOST_HELD:
        raise JevResponseError("the reply's log-probabilities are not those of a distribution, so there is no verdict")
    # Codes such as C0 to C9 start with one token, and share its probability.
    starts = {key: (key if len(poll) <= len(LETTERS) else key[0]).lower() for key in poll}
    sizes = Counter(starts.values())
    spellings = _spellings(poll, starts)
    listed: dict[str, float] = defaultdict(float)
    for token, chance in chances:
        if chance and (start := spellings.get(token.strip(_DECORATION).lower())):
            listed[start] += chance
    if sum(listed.values()) < _LEAST_HELD:
        likeliest, _ = max(chances, key=lambda each: each[1])
        raise CannotTell(reasons.THINKING if re.match(_THINKING, likeliest) else reasons.NO_ANSWER)
    lowest = min(chance for _, chance in chances if chance)
    by_start = _completed(listed, list(sizes), 1 - total, lowest)
    return {outcome: by_start[starts[key]] / sizes[starts[key]] for key, outcome in poll.items()}


def _spellings(poll: Poll, starts: Mapping[str, str]) -> dict[str, str]:
    """The start of the key that each word stands for. A small model may say "blue" where it was asked for "B"."""
    by_key = {word: start for key, start in starts.items() for word in (key.lower(), start)}
    if "yes" in poll:
        return by_key | _SYNONYMS
    labels = [(label.lower(), starts[key]) for key, label in poll.items() if isinstance(label, str)]
    counts = Counter(label for label, _ in labels)
    return {label: start for label, start in labels if counts[label] == 1 and label != "i"} | by_key


def _from_statement(text: str, poll: Poll) -> Shares:
    stated = _stated(text)
    by_key = {key.lower(): key for key in poll}
    listed = {by_key.get(str(key).lower()): chance for key, chance in stated}
    sound = all(
        isinstance(chance, int | float) and not isinstance(chance, bool) and 0 <= chance <= 1
        for chance in listed.values()
    )
    if None in listed or len(listed) < len(stated) or not sound:
        raise CannotTell(reasons.NO_ANSWER)
    total = sum(listed.values())
    if not _LEAST_HELD <= total <= _MOST_HELD:
        raise CannotTell(reasons.NO_ANSWER)
    shares = _completed(listed, list(poll), 1 - total, max(listed.values()))
    return {outcome: shares[key] for key, outcome in poll.items()}


def _stated(text: str) -> list[tuple[Any, Any]]:
    """Keys and their numbers. Where a schema is ignored, the JSON may follow thoughts, or be in a code block."""
    answer = text.rpartition("</think>")[2]
    if re.match(_THINKING, answer):
        raise CannotTell(reasons.THINKING)
    try:
        document = load_json(answer[answer.find("{") : answer.rfind("}") + 1])
        if isinstance(document, RepeatedKeys):
            return []
        if "likeliest" in document:
            return [(entry["code"], entry["probability"]) for entry in document["likeliest"]]
        return list(document.items())
    except InputError, KeyError, TypeError:
        return []


def _completed(listed: Mapping[Any, float], keys: list[str], left_over: float, most: float) -> dict[str, float]:
    """A key that is not listed is not impossible. Such keys share what is left over, up to the `most` each can have."""
    unlisted = max(_LEAST_SHARE, min(most, left_over / max(1, len(keys) - len(listed))))
    shares = {key: listed.get(key, unlisted) for key in keys}
    total = sum(shares.values())
    return {key: share / total for key, share in shares.items()}
