"""Forms with sections left empty, as GitHub's issue templates often are.

The model takes the heading "Steps to reproduce" for such steps. So an empty section is put in words that say so, and
keep those of its heading.
"""

import re
from collections.abc import Mapping

from judgevet.local.zero_shot.sentences import pattern

_HEADING = re.compile(r"(?m)^(#{1,6} [^\n]{1,100}|\*\*[^\n*]{1,100}\*\*:?)[ \t\r]*$")
_NOTHING = pattern(r"(?:[\s_*.-]|\b\d[.)](?!\S)|no response|n/?a\b|todo|tbd)*+")
_COMMENT = re.compile(r"<!--[^<]{0,1000}?-->")


def with_empty_sections_named(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: with_empty_sections_named(member) for key, member in value.items()}
    if not isinstance(value, str):
        return value
    opening, *rest = _HEADING.split(value)
    headings, bodies = rest[::2], rest[1::2]
    parts = [opening]
    for heading, body, following in zip(headings, bodies, [*headings[1:], ""], strict=False):
        # A title has its own sections below it, and a lone heading is no form.
        is_title = _depth(following) > _depth(heading) or (len(headings) == 1 and not body.strip())
        if is_title or not _NOTHING.fullmatch(_COMMENT.sub("", body)):
            parts += [heading, body]
        else:
            parts += [f"{heading.strip('#*: ')}: not provided.\n", *_COMMENT.findall(body)]
    return "".join(parts)


def _depth(heading: str) -> int:
    return 7 if heading.startswith("*") else len(heading) - len(heading.lstrip("#"))
