"""One call to a provider as a generator, so that sync and async code share its logic.

The generator yields what it needs done and is sent the outcome, or has the failure thrown into it. A layer takes the
next step and a call, and is such a generator itself.
"""

from collections.abc import Awaitable, Callable, Generator
from functools import partial
from typing import Any, TypeVar

from judgevet.answers import SystemOneResponse
from judgevet.providers.contract import Call

_Result = TypeVar("_Result")

Steps = Generator[Any, Any, SystemOneResponse]
Proceed = Callable[[Call], Steps]
Layer = Callable[[Proceed, Call], Steps]


def chain(*layers: Layer, last: Proceed) -> Proceed:
    """Outermost layer first."""
    for layer in reversed(layers):
        last = partial(layer, last)
    return last


def drive(steps: Generator[Any, Any, _Result], perform: Callable[[Any], Any]) -> _Result:
    try:
        effect = next(steps)
        while True:
            try:
                outcome = perform(effect)
            except BaseException as error:
                effect = steps.throw(error)
            else:
                effect = steps.send(outcome)
    except StopIteration as done:
        result: _Result = done.value
        return result


async def async_drive(steps: Generator[Any, Any, _Result], perform: Callable[[Any], Awaitable[Any]]) -> _Result:
    try:
        effect = next(steps)
        while True:
            try:
                outcome = await perform(effect)
            except BaseException as error:
                effect = steps.throw(error)
            else:
                effect = steps.send(outcome)
    except StopIteration as done:
        result: _Result = done.value
        return result
