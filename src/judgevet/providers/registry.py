"""Finding a provider by name: built in, installed under the "judgevet.providers" entry point, or `module:attr`.

The name leads to a provider, or to a callable that returns one or a context manager that yields one. A callable is
given those options that its signature names.
"""

import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pkgutil import resolve_name
from typing import Any

from judgevet.documents import suggestion
from judgevet.errors import ConfigurationError, UsageError
from judgevet.providers import provider_scope

DEFAULT_PROVIDER = "typesafe"
ENTRY_POINTS = "judgevet.providers"

# Ignoring one of these would send the state somewhere else, or judge it otherwise, than the user asked.
_BINDING = ("base_url", "api_key", "windows")


class ProviderSource:
    def __init__(self, name: str) -> None:
        self.name = name
        self._target = _find(name)
        self._is_factory = inspect.isclass(self._target) or not hasattr(self._target, "system_one")
        if self._is_factory and not callable(self._target):
            raise ConfigurationError(f"--provider: {name} is neither a provider nor a callable that returns one")

    def takes(self, option: str) -> bool:
        return self._is_factory and option in inspect.signature(self._target).parameters

    @contextmanager
    def open(self, **options: object) -> Iterator[Any]:
        given = {option: value for option, value in options.items() if value is not None}
        for option in _BINDING:
            if option in given and not self.takes(option):
                raise UsageError(f"--{option.replace('_', '-')} does not apply to the provider {self.name}")
        made = self._target
        if self._is_factory:
            made = made(**{option: value for option, value in given.items() if self.takes(option)})
        owned = self._is_factory and isinstance(made, AbstractContextManager)
        with provider_scope(factory=lambda: made if owned else nullcontext(made)) as port:
            yield port


def _find(name: str) -> Any:
    built_in = resolve_name("judgevet.adapters.outbound.built_in:PROVIDERS")
    if name in built_in:
        return built_in[name]
    try:
        if ":" in name:
            sys.path.append(os.getcwd())  # last, so that a file in the working folder cannot shadow a package
            return resolve_name(name)
        from importlib.metadata import entry_points

        installed = entry_points(group=ENTRY_POINTS)
        if name in installed.names:
            return installed[name].load()
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigurationError(f"--provider: cannot load {name}: {error}") from None
    known = [*built_in, *installed.names]
    hint = suggestion(name, known) or f"; choose one of {', '.join(known)}, or give module:attr"
    raise UsageError(f"--provider: there is no provider {name!r:.40}{hint}")
