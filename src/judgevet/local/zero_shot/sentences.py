"""English sentences and words."""

import re


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_ABBREVIATIONS = word_set("approx co corp dept dr eg esp excl fig ie inc incl jr ltd mr mrs ms prof ref sec st vs")
# Brackets and quotations are matched first, so that a stop inside one ends nothing.
_STOP = re.compile(r"""\([^()\n]{0,300}\)|(?<!\w)["'`][^"'`\n]{1,120}["'`](?=\W*[a-z])|(?P<stop>[.?!]["')]?\s+|\n+)""")
_LAST_WORD = re.compile(r"[\w.]*$")


def sentences(text: str) -> list[str]:
    text = text.translate(str.maketrans("\u2018\u2019\u201c\u201d", "''\"\""))
    found, start = [], 0
    for match in _STOP.finditer(text):
        if match["stop"] and not _is_abbreviation(text, match):
            found.append(text[start : match.end()])
            start = match.end()
    return [" ".join(part.split()) for part in [*found, text[start:]] if part.strip()]


def _is_abbreviation(text: str, stop: re.Match[str]) -> bool:
    if not stop[0].startswith(".") or "\n" in stop[0]:
        return False
    [word, *_] = _LAST_WORD.findall(text[max(0, stop.start() - 12) : stop.start()].lower())
    goes_on = not text[stop.end() : stop.end() + 1].isupper()
    if word in ("no", "etc") or re.fullmatch(r"([a-z]\.)+[a-z]", word):
        return goes_on or word in ("e.g", "i.e")
    return word in _ABBREVIATIONS


def as_sentence(text: str) -> str:
    text = text.rstrip("?.!,;: ")
    return f"{text[:1].upper()}{text[1:]}."


def lower_first(phrase: str) -> str:
    """An abbreviation keeps its capitals."""
    return phrase if phrase[1:2].isupper() or phrase.startswith("I ") else phrase[:1].lower() + phrase[1:]


def listed(text: str) -> list[str]:
    """The items of "a, b or c"."""
    return [item for part in re.split(r"[,;] (?:or |and )?| or ", text) if (item := part.strip(" .'\""))]
