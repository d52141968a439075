"""Typed values as text: plainly, or as a spreadsheet shows them."""

import datetime
import math
import re

from judgevet.datasets.date_formats import date_text
from judgevet.datasets.number_formats import number_text

# Formats that stand for the reader's own way to write a date. 01/02/2024 would be a guess, so these become ISO 8601.
_SYSTEM_DATE = re.compile(r"General$|mm-dd-yy$|m/d/yy h:mm$|\[\$-(F[48]00|x-sys)", re.IGNORECASE)


def plain_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return value.decode() if isinstance(value, bytes) else str(value)


def shown_text(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and math.isfinite(value):
        return number_text(value, number_format)
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta) and not _SYSTEM_DATE.match(number_format):
        return date_text(value, number_format)
    return plain_text(value)
