"""One call to a provider as a generator, so that sync and async code share its logic.

The generator yields what it needs done and is sent the outcome, or has the failure thrown into it. A layer takes the
next step and a call, and is such a generator itself.
"""

from collections.abc import Awaitable, Callable, Generator
from functools import partial
from typing import Any

from msgspec import Struct

from judgevet.answers import SystemOneResponse
from judgevet.media import ImageEvidence
from judgevet.questions import Questions
from judgevet.state import State


class Call(Struct, frozen=True):
    state: State
    questions: Questions
    model: str
    evidence: ImageEvidence | None = None


Steps = Generator[Any, Any, SystemOneResponse]
Proceed = Callable[[Call], Steps]
Layer = Callable[[Proceed, Call], Steps]


def chain(*layers: Layer | None, last: Proceed) -> Proceed:
    """Outermost layer first."""
    for layer in reversed(layers):
        if layer is not None:
            last = partial(layer, last)
    return last


def drive(steps: Steps, perform: Callable[[Any], Any]) -> SystemOneResponse:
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
        response: SystemOneResponse = done.value
        return response


async def async_drive(steps: Steps, perform: Callable[[Any], Awaitable[Any]]) -> SystemOneResponse:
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
        response: SystemOneResponse = done.value
        return response
