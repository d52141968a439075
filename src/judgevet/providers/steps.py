"""One call to a provider as a generator, so that sync and async code share its logic.

The generator yields what it needs done and is sent the outcome, or has the failure thrown into it. A layer takes the
next step and a call, and is such a generator itself.
"""

from collections.abc import Awaitable, Callable, Generator
from functools import partial
from typing import Any

from judgevet.answers import SystemOneResponse
from judgevet.providers.contract import Call

Steps = Generator[Any, Any, SystemOneResponse]
Proceed = Callable[[Call], Steps]
Layer = Callable[[Proceed, Call], Steps]


def chain(*layers: Layer, last: Proceed) -> Proceed:
    """Outermost layer first."""
    for layer in reversed(layers):
        last = partial(layer, last)
    return last


def drive[Result](steps: Generator[Any, Any, Result], perform: Callable[[Any], Any]) -> Result:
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
        result: Result = done.value
        return result


async def async_drive[Result](steps: Generator[Any, Any, Result], perform: Callable[[Any], Awaitable[Any]]) -> Result:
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
        result: Result = done.value
        return result
