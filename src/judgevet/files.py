"""Reading users' files: bounded, and in the encoding that they were saved in."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from io import StringIO
from pathlib import Path
from typing import BinaryIO

import webencodings

from judgevet import limits
from judgevet.errors import ErrorKind, InputError, JudgevetError
from judgevet.state import State, StateFormat, parse_state, require_content

PathLike = str | os.PathLike[str]
STDIN = "-"
META_SUFFIX, SPARE_SUFFIX = ".meta.json", ".spare"  # of the files that are kept beside a records file
_CONTROL_CODES = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]+")  # but for white space, and the escape of coloured logs


@contextmanager
def reading(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file, or stdin for "-". A failure does not repeat the path, which for a policy is private."""
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror or type(error).__name__}") from None


@contextmanager
def reading_as(path: PathLike, what: str) -> Iterator[BinaryIO]:
    """Open a file for a library, which may raise any kind of error if the file is damaged."""
    with reading(path) as file:
        try:
            yield file
        except JudgevetError:
            raise
        except Exception as error:
            raise InputError(f"the file cannot be read as {what} ({type(error).__name__}); save it again") from None


def list_folder(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot list {folder}: {error.strerror}") from None


def read_bytes(path: PathLike, limit: int) -> bytes:
    with reading(path) as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"the file is over the limit of {limits.size_text(limit)}", kind=ErrorKind.TOO_LONG)
    return data


def read_text(path: PathLike, limit: int, encoding: str | None = None) -> str:
    """A file's text. A byte order mark decides the encoding; without one it is `encoding`, or UTF-8."""
    with _decoding(encoding) as fallback:
        return _require_text(webencodings.decode(read_bytes(path, limit), fallback, errors="strict")[0])


def read_state(path: PathLike, form: StateFormat | None = None, encoding: str | None = None) -> State:
    """A file's content as a state. One that is named as JSON must parse."""
    named_json = os.fspath(path).lower().endswith(".json")
    text = read_text(path, limits.STATE_BYTES, encoding)
    return parse_state(require_content(text), form or ("json" if named_json else None))


def read_lines(path: PathLike, encoding: str | None = None) -> Iterator[str]:
    """A text file's lines with their endings, streamed."""
    with reading(path) as file, _decoding(encoding) as fallback:
        chunks, _ = webencodings.iter_decode(iter(partial(file.read, limits.MIB), b""), fallback, errors="strict")
        rest = ""
        for chunk in chunks:
            *lines, rest = StringIO(rest + _require_text(chunk), newline="")
            yield from lines
            if len(rest) > limits.STATE_BYTES:
                raise InputError(
                    f"a line is over the limit of {limits.size_text(limits.STATE_BYTES)}", kind=ErrorKind.TOO_LONG
                )
        if rest:
            yield rest


def whole_document(lines: Iterable[str]) -> str:
    """For JSON that turned out not to be one value a line, and so has to be held in memory."""
    text = StringIO()
    for line in lines:
        text.write(line)
        if text.tell() > limits.STATE_BYTES:
            limit = limits.size_text(limits.STATE_BYTES)
            raise InputError(f"a JSON array is over the limit of {limit}; use JSON Lines", kind=ErrorKind.TOO_LONG)
    return text.getvalue()


@contextmanager
def _decoding(encoding: str | None) -> Iterator[str]:
    name = encoding or "utf-8"
    if webencodings.lookup(name) is None:
        raise InputError("`encoding` names no known encoding; try windows-1252, latin1, utf-16le or shift_jis")
    try:
        yield name
    except UnicodeError:
        raise InputError(
            f"the file is not {name} text. If it is text at all, save it as UTF-8, or name the encoding of a state "
            "or table with `encoding` (windows-1252, for example)"
        ) from None


def _require_text(text: str) -> str:
    """A pasted log can hold a few NULs. Binary data and misread UTF-16 are full of them, or of other control codes."""
    if "\0" not in text:
        return text
    controls = len(text) - len(_CONTROL_CODES.sub("", text))
    if controls > min(len(text) / 3, 4 + len(text) / 20):  # the 4 is for short texts, where one NUL is a large share
        raise InputError(
            "the file is full of NUL or other control characters, so it is not text, or is UTF-16 with no byte order "
            "mark; save it as UTF-8, or give `encoding` utf-16le"
        )
    return text
