"""Asking about several items at once. Each gets a checked response or its own error, so none can sink the others."""

from collections.abc import Callable, Generator, Sequence
from functools import partial
from operator import call
from typing import Any

from judgevet.answers import check_response
from judgevet.errors import ErrorKind, JudgevetError, ProviderCapabilityError, ProviderResponseError, declared
from judgevet.items import Item
from judgevet.providers.contract import Call, Provider, Reply
from judgevet.providers.steps import async_drive, drive
from judgevet.questions import Questions

# Yields each call to make, and is sent what it gave.
Asking = Generator[Callable[[], Any], Any, list[Reply]]


def ask_many(provider: Provider, items: Sequence[Item], questions: Questions, model: str) -> list[Reply]:
    return drive(asking(provider, items, questions, model), call)


async def async_ask_many(provider: Provider, items: Sequence[Item], questions: Questions, model: str) -> list[Reply]:
    return await async_drive(asking(provider, items, questions, model), call)


def asking(provider: Provider, items: Sequence[Item], questions: Questions, model: str) -> Asking:
    """In one batch if the provider takes batches, which hold no images."""
    replies: list[Reply] = []
    if provider.ask_batch is None or any(item.has_images for item in items):
        for item in items:
            try:
                asked = Call(item.shown_to(questions), questions, model)
                replies.append(check_response((yield partial(provider.ask, asked)), questions))
            except ProviderCapabilityError as error:
                if item.photos and provider.capabilities(model).image_types:
                    error.kind = ErrorKind.REQUEST  # it takes images, so other rows' may do
                replies.append(error)
            except (Exception, SystemExit) as error:
                replies.append(declared(error))
        return replies
    try:
        sent = yield partial(provider.ask_batch, [item.state for item in items], questions, model)
        if len(sent) != len(items):
            raise ProviderResponseError("the provider did not return one reply for each state")
    except (Exception, SystemExit) as error:
        return [declared(error)] * len(items)
    return [_checked(reply, questions) for reply in sent]


def _checked(reply: object, questions: Questions) -> Reply:
    if isinstance(reply, Exception):
        return declared(reply)
    try:
        return check_response(reply, questions)
    except JudgevetError as error:
        return error
