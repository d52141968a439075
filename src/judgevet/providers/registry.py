"""Finding a provider by name: built in, installed under the "judgevet.providers" entry point, or `module:attr`.

Each name leads to a `Registration`. A third party registers a port, or a callable that returns one or a context manager
that yields one. That is made into a `Registration` here, so nothing else has to know which it was.
"""

import inspect
import os
import sys
from annotationlib import Format
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pkgutil import resolve_name
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from judgevet.documents import suggestion
from judgevet.errors import ConfigurationError, UsageError
from judgevet.identity import DEFAULT_MODEL
from judgevet.providers.contract import Call, RequestsPerState, one_request
from judgevet.providers.spend import SpendCap
from judgevet.questions import Questions
from judgevet.state import State

DEFAULT_PROVIDER = "typesafe"
ENTRY_POINTS = "judgevet.providers"
_THIRD_PARTY_SETTINGS = ("model", "base_url", "api_key")


class ProviderSettings(Struct, frozen=True):
    """What a user chose. `windows` is "any" or "all", or one of those for each question."""

    provider: str = DEFAULT_PROVIDER
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = None
    windows: str | Mapping[str, str] | None = None

    def __repr__(self) -> str:
        return f"ProviderSettings({self.provider!r})"


def plain_request(call: Call) -> dict[str, object]:
    request: dict[str, object] = {"model": call.model, "state": call.item.state, "questions": call.questions}
    if call.item.evidence is not None and call.item.has_images:
        request["images"] = call.item.evidence.by_question
    return request


def window_rules(entries: Iterable[str]) -> Any:
    """From the words of the command line and of records: "any" or "all" alone, or "QUESTION=any" for each."""
    rules = {question: rule for question, _, rule in (entry.rpartition("=") for entry in entries)}
    if not set(rules.values()) <= {"any", "all"} or ("" in rules and len(rules) > 1):
        raise UsageError("`windows` takes any or all for every question, or QUESTION=any or QUESTION=all for each")
    return rules.get("") or rules or None


class Preview(Struct, frozen=True, kw_only=True):
    """What a provider would do, found out with no key, no download and no connection.

    `request` gives what would be sent, and raises for a call that would be refused. `state_check` gives a function
    that raises for a state that would be refused with these questions.
    """

    model: str = DEFAULT_MODEL
    url: str | None = None
    dollars_per_million_tokens: float | None = None
    request: Callable[[Call], object] = plain_request
    requests_per_state: RequestsPerState = one_request
    added_tokens: int = 0
    state_check: Callable[[Questions], Callable[[State], object]] = lambda questions: lambda state: None


class Registration(Struct, frozen=True, kw_only=True):
    """`open` is given the settings, whether an async port is preferred, and a spend cap if it `counts_attempts` itself.

    `takes` names the settings that it honours. It is opened with its `model` already chosen if it `sets_model`.
    """

    open: Callable[[ProviderSettings, bool, SpendCap | None], AbstractContextManager[Any]]
    takes: Collection[str]
    preview: Callable[[ProviderSettings], Preview] | None = None
    sets_model: bool = False
    counts_attempts: bool = False


def registration_for(settings: ProviderSettings) -> Registration:
    registration = _find(settings.provider)
    # Ignoring one of these would send the state somewhere else, or judge it otherwise, than the user asked.
    for name, value in asdict(settings).items():
        if value is not None and name not in ("provider", "model", *registration.takes):
            raise UsageError(f"`{name}` does not apply to the provider {settings.provider}")
    return registration


def _find(name: str) -> Registration:
    built_in: Mapping[str, Registration] = resolve_name("judgevet.built_in:PROVIDERS")
    if name in built_in:
        return built_in[name]
    try:
        if ":" in name:
            sys.path.append(os.getcwd())  # last, so that a file in the working folder cannot shadow a package
            return _third_party(name, resolve_name(name))
        from importlib.metadata import entry_points

        installed = entry_points(group=ENTRY_POINTS)
        if name in installed.names:
            return _third_party(name, installed[name].load())
    except ConfigurationError:
        raise
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigurationError(f"`provider`: cannot load {name}: {error}") from None
    known = [*built_in, *installed.names]
    hint = suggestion(name, known) or f"; choose one of {', '.join(known)}, or give module:attr"
    raise UsageError(f"`provider`: there is no provider {name!r:.40}{hint}")


def _third_party(name: str, target: Any) -> Registration:
    if not inspect.isclass(target) and hasattr(target, "system_one"):
        return Registration(open=lambda *_: nullcontext(target), takes=())
    if not callable(target):
        raise ConfigurationError(f"`provider`: {name} is neither a provider nor a callable that returns one")
    # Its annotations may name types that it imports only for a type checker.
    parameters = inspect.signature(target, annotation_format=Format.FORWARDREF).parameters
    takes = [setting for setting in _THIRD_PARTY_SETTINGS if setting in parameters]

    def open_port(settings: ProviderSettings, *_: object) -> AbstractContextManager[Any]:
        given = asdict(settings)
        made = target(**{setting: given[setting] for setting in takes if given[setting] is not None})
        return made if isinstance(made, AbstractContextManager) else nullcontext(made)

    return Registration(open=open_port, takes=takes)
