"""A date, time or duration as a spreadsheet shows it under a format such as `d mmm yyyy`, with English names."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from functools import lru_cache

from judgevet.datasets.format_codes import literal, sections

_Piece = Callable[[datetime], str]

_DAY_ZERO = datetime(1899, 12, 30)
_FIELD = re.compile(r"[ymdhs]+|\[(h+|m+|s+)\]")
_NAMED = {"y": "%y", "yy": "%y", "mmm": "%b", "mmmm": "%B", "mmmmm": "%b", "ddd": "%a", "dddd": "%A"}
_NUMBERED = {"y": "year", "m": "month", "d": "day", "h": "hour", "s": "second"}
_SECONDS = {"h": 3600, "m": 60, "s": 1}


def date_text(value: date | time | timedelta, code: str) -> str:
    if isinstance(value, datetime):
        moment = value
    elif isinstance(value, date):
        moment = datetime.combine(value, time())
    elif isinstance(value, time):
        moment = datetime.combine(_DAY_ZERO, value)
    else:
        moment = _DAY_ZERO + value
    return "".join([piece(moment) for piece in _pieces(code)]).strip()


@lru_cache(maxsize=1024)
def _pieces(code: str) -> list[_Piece]:
    tokens = sections(code)[0]
    folded = [token.lower() for token in tokens]
    twelve_hours = "am/pm" in folded or "a/p" in folded
    letters = [token.lstrip("[")[0] if _FIELD.fullmatch(token) else "" for token in folded]
    pieces = []
    for at, token in enumerate(tokens):
        if letters[at]:
            # An m is the minute after an hour or before a second, and otherwise the month.
            in_time = "".join(letters[:at]).endswith("h") or "".join(letters[at + 1 :]).startswith("s")
            pieces.append(_field(folded[at], in_time=in_time, twelve_hours=twelve_hours))
        else:
            pieces.append(_other(token, decimal_place=tokens[:at].count("0")))
    return pieces


def _field(code: str, *, in_time: bool, twelve_hours: bool) -> _Piece:
    if code.startswith("["):  # elapsed time, which does not start again each day
        return lambda moment: str(int((moment - _DAY_ZERO).total_seconds() / _SECONDS[code[1]])).zfill(len(code) - 2)
    if code in _NAMED:
        return lambda moment: moment.strftime(_NAMED[code])
    if code[0] == "h" and twelve_hours:
        return lambda moment: str(moment.hour % 12 or 12).zfill(len(code))
    unit = "minute" if code[0] == "m" and in_time else _NUMBERED[code[0]]
    return lambda moment: str(getattr(moment, unit)).zfill(len(code))


def _other(token: str, decimal_place: int) -> _Piece:
    if token.lower() in ("am/pm", "a/p"):
        return lambda moment: token.split("/")[moment.hour // 12]
    if token == "0":
        return lambda moment: f"{moment.microsecond:06}"[decimal_place : decimal_place + 1]
    text = literal(token)
    return lambda moment: text
