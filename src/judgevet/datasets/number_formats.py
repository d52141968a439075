"""A number as a spreadsheet shows it under a format such as `#,##0.00 "kg"`.

The separators are English, since a workbook does not say how its reader's computer is set up. Under a fraction or a
format with conditions, the number is written plainly.
"""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

from judgevet.datasets.format_codes import Tokens, literal, sections

_PADDING = {"0": "0", "#": "", "?": " "}  # what each digit's place shows where there is no digit
_NOT_APPLIED = re.compile(r"\[[<>=]|[#?]/[#?\d]")
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)  # enough digits for any float


def number_text(value: float, code: str) -> str:
    formats = _formats(code)
    if value < 0 and len(formats) > 1:  # such a format has its own sign, or brackets
        return formats[1].text(-value).strip()
    if value == 0 and len(formats) > 2:
        return formats[2].text(value).strip()
    text = formats[0].text(abs(value)).strip()
    return f"-{text}" if value < 0 and text != formats[0].text(0).strip() else text


class _Format:
    def __init__(self, tokens: Tokens) -> None:
        self._scale = Decimal(100) ** tokens.count("%")
        self._general = any(token.lower() in ("general", "@") for token in tokens)
        if self._general:
            places = [at for at, token in enumerate(tokens) if token.lower() in ("general", "@")]
        else:
            places = [at for at, token in enumerate(tokens) if token in _PADDING or token == "."]
        start, end = (places[0], places[-1] + 1) if places else (0, 0)
        digits, after = tokens[start:end], tokens[end:]
        while digits and after[:1] == (",",):  # each comma after the digits divides by a thousand
            self._scale /= 1000
            after = after[1:]
        self._has_digits = bool(digits)
        self._before = "".join(map(literal, tokens[:start]))
        self._after = "".join(map(literal, after))
        mark = next((at for at, token in enumerate(digits) if token.upper() in ("E+", "E-")), len(digits))
        digits, self._exponent = digits[:mark], digits[mark:]
        point = digits.index(".") if "." in digits else len(digits)
        self._whole, self._fraction = digits[:point], digits[point:]
        self._step = Decimal(1).scaleb(-sum(token in _PADDING for token in self._fraction))

    def text(self, value: float) -> str:
        general = str(value) if isinstance(value, int) else f"{value:.15g}"  # so 0.1 + 0.2 shows as 0.3
        if self._general:
            return self._before + general + self._after
        if not self._has_digits:
            return self._after
        number = Decimal(general) * self._scale
        return self._before + (self._scientific(number) if self._exponent else self._fixed(number)) + self._after

    def _fixed(self, number: Decimal) -> str:
        whole, _, fraction = f"{number.quantize(self._step, context=_ROUNDING):f}".partition(".")
        text = _whole_number(int(whole), self._whole)
        if self._fraction:
            text += "." + fraction.rstrip("0").ljust(self._fraction.count("0"), "0")
        return text

    def _scientific(self, number: Decimal) -> str:
        power = number.adjusted() if number else 0
        mark = self._exponent[0]
        sign = "-" if power < 0 else mark[1].replace("-", "")
        return self._fixed(number.scaleb(-power)) + mark[0] + sign + _whole_number(abs(power), self._exponent[1:])


@lru_cache(maxsize=1024)
def _formats(code: str) -> list[_Format]:
    first, *others = sections("General" if _NOT_APPLIED.search(code) else code)
    return [_Format(first), *(_Format(tokens) for tokens in others if "@" not in tokens)]


def _whole_number(number: int, tokens: Tokens) -> str:
    if "," in tokens:
        return f"{number:,}".zfill(tokens.count("0")) if number else "0" * tokens.count("0")
    # Digits fill the places from the right, around any text between them, as in 000-0000.
    digits = list(str(number).lstrip("0"))
    pieces = []
    for token in reversed(tokens):
        if token in _PADDING:
            pieces.append(digits.pop() if digits else _PADDING[token])
        else:
            pieces.append(literal(token))
    return "".join([*digits, *reversed(pieces)])
