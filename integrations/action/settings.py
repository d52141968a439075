"""The action's inputs, as action.yml passes them on."""

import os


class NoVerdictError(Exception):
    """Its message gives the cause and the fix."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def given_lines(name: str) -> list[str]:
    return [line.strip() for line in given(name).splitlines() if line.strip()]


def check_inputs() -> None:
    if given("rules-from") not in ("base", "head") or given("fail-on-unmet") not in ("true", "false"):
        raise NoVerdictError("rules-from must be base or head, and fail-on-unmet must be true or false")
