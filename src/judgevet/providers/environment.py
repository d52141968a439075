"""What the machine around us says. Of its variables, only prefixed names are read, and a blank value is unset."""

import ipaddress
import math
import os

from judgevet import limits
from judgevet.errors import ConfigurationError, ErrorKind, located
from judgevet.files import read_text

PREFIX = "JEV_API__"


def setting(*names: str) -> str | None:
    """The value of the first of these variables that has one."""
    return next((value for name in names if (value := os.environ.get(name, "").strip())), None)


def seconds_setting(name: str) -> float | None:
    text = setting(name)
    try:
        if text is None or 0 < float(text) < math.inf:
            return None if text is None else float(text)
    except ValueError:
        pass
    raise ConfigurationError(f"{name} must be a number of seconds above 0")


def count_setting(name: str) -> int | None:
    text = setting(name)
    if text is not None and not (text.isdecimal() and len(text) < 19 and int(text) > 0):
        raise ConfigurationError(f"{name} must be a whole number from 1 up")
    return None if text is None else int(text)


def read_key(path: str, source: str) -> str:
    with located(source):
        if not (key := read_text(path, limits.MIB).strip()):
            raise ConfigurationError("the file is empty", kind=ErrorKind.AUTH)
    return key


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
