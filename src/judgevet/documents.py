"""JSON as judgevet reads and writes it: strict, in the author's order, and with nothing lost unnoticed."""

import json
import math
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import msgspec

from judgevet import limits
from judgevet.errors import ErrorKind, InputError

_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_UNICODE = "is not valid Unicode text; save it as UTF-8"
TOO_DEEP = f"is nested more than {limits.DEPTH} levels deep; flatten it"


class RepeatedKeys(dict[str, Any]):
    """An object in which a key came twice. Its reader decides what that means, and knows the place to name."""


class ExactNumber(float):
    """A number that keeps its spelling, which a float alone would change: 19.90, 1e5, or forty digits."""

    text: str

    def __repr__(self) -> str:
        return self.text


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    return members if len(members) == len(pairs) else RepeatedKeys(members)


def _fraction(text: str) -> float:
    value = float(text)
    if repr(value) == text:
        return value
    exact = ExactNumber(value)
    exact.text = text
    return exact


def _spelling(value: object) -> object:
    if isinstance(value, ExactNumber):
        return msgspec.Raw(value.text)
    if isinstance(value, Mapping):
        return dict(value)
    # Subclasses, such as NumPy's, which msgspec does not take for their base.
    return next(base(value) for base in (str, float, int) if isinstance(value, base))


_decoder = json.JSONDecoder(object_pairs_hook=_object, parse_float=_fraction)
encode = msgspec.json.Encoder(enc_hook=_spelling).encode


def load_json(text: str) -> Any:
    if len(text) > limits.CONTAINERS and text.count("[") + text.count("{") > limits.CONTAINERS:
        raise InputError(f"the JSON has over {limits.CONTAINERS:,} opening brackets; split it", kind=ErrorKind.TOO_LONG)
    try:
        return _decoder.decode(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        raise InputError(f"not valid JSON at {line}column {error.colno}: {error.msg}") from None
    except RecursionError:
        raise InputError(f"the JSON {TOO_DEEP}", kind=ErrorKind.TOO_DEEP) from None
    except ValueError:
        raise InputError("the JSON holds an integer too long to read; write it as a string") from None


def check_json(value: object, place: str) -> None:
    """Refuse what JSON cannot carry, which an encoder would silently turn into null or drop."""
    if fault := _fault_in(value, 0):
        path, cause, kind = fault
        raise InputError(f"{place}{'' if kind == ErrorKind.TOO_DEEP else path} {cause}", kind=kind)


def _fault_in(value: object, depth: int) -> tuple[str, str, ErrorKind] | None:
    """The path to the first fault, its cause and its kind."""
    if isinstance(value, str):
        return None if value.isascii() or not _SURROGATE.search(value) else ("", _NOT_UNICODE, ErrorKind.INPUT)
    if value is None or isinstance(value, int):
        return None
    if isinstance(value, float):
        finite = math.isfinite(value) or isinstance(value, ExactNumber)
        return (
            None
            if finite
            else ("", "is NaN or infinite, which JSON cannot carry; use null or a string", ErrorKind.INPUT)
        )
    is_list = isinstance(value, list | tuple)
    if not is_list and not isinstance(value, dict | Mapping):
        return "", f"is a {type(value).__name__}, which JSON cannot carry; convert it first", ErrorKind.INPUT
    if depth >= limits.DEPTH:
        return "", TOO_DEEP, ErrorKind.TOO_DEEP
    if isinstance(value, RepeatedKeys):
        return "", "repeats a key; keep one of the two", ErrorKind.REPEATED_KEY
    container: Any = value
    for key, member in enumerate(container) if is_list else container.items():
        if type(key) is not int and (not isinstance(key, str) or _fault_in(key, depth)):
            return "", "has a key that is not text", ErrorKind.INPUT
        if fault := _fault_in(member, depth + 1):
            return f"[{key!r:.40}]{fault[0]}", fault[1], fault[2]
    return None


def members(value: object, place: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{place} must be a JSON object")
    if isinstance(value, RepeatedKeys):
        raise InputError(f"{place} repeats a key; keep one of the two")
    return value


def fields(
    value: object, place: str, required: Collection[str], optional: Collection[str] = (), *, quote: bool = True
) -> Mapping[str, Any]:
    """An object with just these fields. Without `quote`, an unknown one is named by its position."""
    found = members(value, place)
    allowed = (*required, *optional)
    for position, key in enumerate(found, 1):
        if key not in allowed:
            which = f"{key!r:.40}" if quote else f"(number {position})"
            hint = suggestion(key, allowed, 0.55) or f"; the fields are {', '.join(allowed)}"
            raise InputError(f"{place} has an unknown field {which}{hint}")
    for key in required:
        if key not in found:
            raise InputError(f"{place} needs the field {key!r}")
    return found


def suggestion(word: object, known: Iterable[str], closeness: float = 0.6) -> str:
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(str(word)[:100].casefold(), by_folded, n=1, cutoff=closeness)
    return f"; did you mean {by_folded[close[0]]!r}?" if close else ""


def printable(text: str) -> str:
    """`text` with its control characters spelt out, so that it cannot steer a terminal or start a new line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def fingerprint(value: object) -> str:
    """128 bits of the SHA-256 of `value` as compact JSON. Order counts, since it can change a model's answer."""
    import hashlib

    return hashlib.sha256(encode(value)).hexdigest()[:32]


def lot(seed: int, key: str) -> float:
    """A random number from 0 to below 1 that is fixed by `seed` and `key`, so that other rows cannot change it."""
    return int(fingerprint((seed, key))[:13], 16) / 16**13
