"""HTML for results in a notebook. Every text is escaped here, and no colour is set, so any theme can show it."""

import re
from collections.abc import Iterable, Sequence
from html import escape

_PARAMETER = re.compile(r"`(\w+)`")
_CELL = "padding:.2em .8em;border-bottom:1px solid #8886;color:inherit;overflow-wrap:break-word;text-align:left"
_LONGEST_CELL = 200


def result_html(title: str, *parts: str) -> str:
    """`parts` come from the other functions here."""
    return f'<div style="max-width:56em;line-height:1.4"><p><strong>{escape(title)}</strong></p>{"".join(parts)}</div>'


def paragraphs(sentences: Iterable[str]) -> str:
    return "".join(f'<p style="margin:.3em 0">{_text(sentence)}</p>' for sentence in sentences)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing, where there are no rows."""
    body = "".join(_row("td", cells) for cells in rows)
    if not body:
        return ""
    style = "border-collapse:collapse;margin:.6em 0;color:inherit;font-size:inherit"
    return f'<table style="{style}"><thead>{_row("th", header)}</thead><tbody>{body}</tbody></table>'


def _row(tag: str, cells: Sequence[str]) -> str:
    shown = (cell if len(cell) <= _LONGEST_CELL else f"{cell[:_LONGEST_CELL]}…" for cell in cells)
    return "<tr>" + "".join(f'<{tag} style="{_CELL}">{_text(cell)}</{tag}>' for cell in shown) + "</tr>"


def _text(text: str) -> str:
    """A parameter's name in backticks is shown as code."""
    return _PARAMETER.sub(r"<code>\1</code>", escape(text))
