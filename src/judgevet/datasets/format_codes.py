"""The syntax that a spreadsheet's number and date formats share."""

import re

Tokens = tuple[str, ...]

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.', re.IGNORECASE | re.DOTALL)


def sections(code: str) -> list[Tokens]:
    """The format for positive numbers, and then those for negative numbers, zero and text, if there are any."""
    found: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            found.append([])
        else:
            found[-1].append(token)
    return [tuple(tokens) for tokens in found]


def literal(token: str) -> str:
    """What a token shows, where it stands for no part of the value."""
    if token.startswith("[$"):  # a currency and its locale, as in [$€-407]
        return token[2:-1].partition("-")[0]
    if token.startswith(("[", "_", "*")):  # a colour, or space that aligns the column
        return ""
    return token.strip('"') if token.startswith('"') else token.removeprefix("\\")
