"""The options that choose a provider, and acquiring it with its wrappers."""

import os
import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any

import typer

from judgevet.adapters.inbound.cli.inputs import file_option
from judgevet.documents import suggestion
from judgevet.errors import ConfigurationError, UsageError
from judgevet.identity import ProviderIdentity
from judgevet.policy import ValidatedPolicy
from judgevet.providers import ProviderFactory, is_async
from judgevet.providers.audit import JsonlAuditSink
from judgevet.providers.environment import PREFIX, count_setting, read_key, setting
from judgevet.providers.registry import DEFAULT_PROVIDER, ProviderSource
from judgevet.providers.retry import RetryPolicy
from judgevet.providers.spend import SpendCap
from judgevet.providers.wrapping import async_wrap, wrap
from judgevet.questions import Questions

_PROVIDER, _GUARDS = "Provider", "Cache, audit and spend"


def _option(metavar: str, help: str, panel: str = _PROVIDER, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=panel, **more)


@dataclass(frozen=True)
class ProviderOptions:
    application: ProviderFactory | None = None
    provider: Annotated[
        str | None,
        _option("NAME", "typesafe (default), local, openrouter, vercel, openai, ollama, llamacpp, or module:attr."),
    ] = None
    model: Annotated[str | None, _option("NAME", "A model's name, or the folder of a trained one.")] = None
    base_url: Annotated[str | None, _option("URL", "Any compatible server.")] = None
    api_key: Annotated[str | None, _option("KEY", "Other users can see arguments; prefer a variable or file.")] = None
    api_key_file: Annotated[str | None, file_option("--api-key-file", "A file that holds the key.", _PROVIDER)] = None
    windows: Annotated[
        list[str] | None,
        _option("RULE", "Local model, long text: is a Noul true of any window, or all? Or QUESTION=any."),
    ] = None
    cache: Annotated[str | None, file_option("--cache", "Reuse answers from this SQLite file.", _GUARDS)] = None
    cache_days: Annotated[float, _option("DAYS", "How long a cached answer lasts.", _GUARDS)] = 30
    audit_log: Annotated[str | None, file_option("--audit-log", "Append a record of each judgment.", _GUARDS)] = None
    max_requests: Annotated[int | None, _option("N", "Stop after this many requests.", _GUARDS, min=1)] = None
    max_input_tokens: Annotated[int | None, _option("N", "Stop after this many input tokens.", _GUARDS, min=1)] = None

    def __post_init__(self) -> None:
        chosen = ("provider", "base_url", "api_key", "api_key_file", "windows")
        for field in (*chosen, "model", "cache", "audit_log"):
            option = f"--{field.replace('_', '-')}"
            if self.application and field in chosen and getattr(self, field) not in (None, []):
                raise UsageError(f"{option} does not apply: this application has its own provider")
            if getattr(self, field) == "":  # an unset shell variable must not fall back to the hosted service
                raise UsageError(f"{option} is empty; give it a value, or leave it out")
        if self.api_key and self.api_key_file:
            raise UsageError("give --api-key or --api-key-file, not both")

    def __repr__(self) -> str:
        return f"ProviderOptions({self.name!r})"

    @property
    def name(self) -> str | None:
        return None if self.application else self.provider or DEFAULT_PROVIDER

    @property
    def asked_model(self) -> str | None:
        """A folder's name says nothing of its content, so the local provider is asked under its own model id."""
        return None if self.name == "local" else self.model

    def gate_options(self) -> list[str]:
        """What a later command needs to reach this model. A name can be read from the answers; a folder cannot."""
        folder = self.model if self.model and self.name == "local" and os.path.isdir(self.model) else None
        options = {"--provider": self.provider, "--base-url": self.base_url, "--model": folder}
        given = [*options.items(), *(("--windows", rule) for rule in (self.windows or () if folder else ()))]
        return [word for option, value in given if value for word in (option, value)]

    def require_named_for(self, policy: ValidatedPolicy | None) -> None:
        """A forgotten --provider must not send the state to the hosted service, only to refuse its answer."""
        certificate = policy.policy.certificate if policy else None
        defaulted = not (self.application or self.provider or self.base_url)
        if defaulted and certificate and certificate.provider not in (None, DEFAULT_PROVIDER):
            message = "--policy: it was certified on another provider than the default; name that one with --provider"
            raise ConfigurationError(message, kind="certificate")
        if certificate:
            certificate.check_provider(ProviderIdentity(self.name))

    def check_windows(self, questions: Questions) -> None:
        rules = self._window_rules()
        if isinstance(rules, dict) and (unknown := rules.keys() - questions.keys()):
            name = min(unknown)
            raise UsageError(f"--windows: there is no question {name!r:.40}{suggestion(name, questions)}")

    def preview(self) -> AbstractContextManager[Any]:
        """The provider in a form that asks nothing, or None where making it could do anything."""
        if self.application or not self._source.takes("dry_run"):
            return nullcontext()
        return self._source.open(**self._settings(), dry_run=True)

    @contextmanager
    def acquire(self, *, asynchronous: bool = False, retry: RetryPolicy | None = None) -> Iterator[Any]:
        """`asynchronous` says that the caller can also drive an async provider."""
        with ExitStack() as stack:
            wrappers = self._wrappers(stack)
            if self.application:
                port = stack.enter_context(self.application())
            else:
                # A client that retries has to count each attempt itself.
                cap = wrappers.pop("spend_cap") if self._source.takes("spend_cap") else None
                settings = {**self._settings(), "asynchronous": asynchronous, "retry": retry, "spend_cap": cap}
                port = stack.enter_context(self._source.open(**settings))
            if is_async(port) and not asynchronous:
                raise ConfigurationError("this command needs a provider whose system_one is not async")
            if getattr(port, "blocks_signals", False) and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                with suppress(ValueError):  # not the main thread
                    stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_DFL))
            yield self._wrapped(port, wrappers)

    @contextmanager
    def acquire_on_cluster(self, address: str, concurrency: int | None, retry: RetryPolicy) -> Iterator[Any]:
        from judgevet.batch.cluster import ClusterPort

        with ExitStack() as stack:
            wrappers = self._wrappers(stack)
            factory: Any
            if self.application:
                factory = partial(nullcontext, stack.enter_context(self.application()))
            else:
                # Where the states go, and to which model, is decided here and not by each worker's environment.
                with self.preview() as preview:
                    settings = {**self._settings(), "base_url": getattr(preview, "url", self.base_url), "retry": retry}
                factory = partial(_open_named, self._source.name, settings)
            port = stack.enter_context(ClusterPort(address, factory, concurrency=concurrency))
            if not self.application and hasattr(preview, "url"):
                port.default_model = preview.default_model
            yield self._wrapped(port, wrappers)

    @cached_property
    def _source(self) -> ProviderSource:
        return ProviderSource(self.provider or DEFAULT_PROVIDER)

    def _settings(self) -> dict[str, Any]:
        key = self.api_key if self.api_key_file is None else read_key(self.api_key_file, "--api-key-file")
        return {"model": self.model, "base_url": self.base_url, "api_key": key, "windows": self._window_rules()}

    def _window_rules(self) -> str | dict[str, str] | None:
        rules = {question: rule for question, _, rule in (entry.rpartition("=") for entry in self.windows or ())}
        if not set(rules.values()) <= {"any", "all"} or ("" in rules and len(rules) > 1):
            raise UsageError("--windows takes any or all for every question, or QUESTION=any or QUESTION=all for each")
        return rules.get("") or rules or None

    def _wrapped(self, port: Any, wrappers: dict[str, Any]) -> Any:
        if not any(wrappers.values()):
            return port
        kind = f"{type(port).__module__}.{type(port).__qualname__}"
        reached_by = f"{self.name} {self.base_url}" if self.name else kind
        wrappers["cache_identity"] = None if getattr(port, "cache_identity", None) else reached_by
        return async_wrap(port, **wrappers) if is_async(port) else wrap(port, **wrappers)

    def _wrappers(self, stack: ExitStack) -> dict[str, Any]:
        log, requests, tokens = self.audit_log, self.max_requests, self.max_input_tokens
        if not self.application:
            log = log or setting(f"{PREFIX}AUDIT_PATH")
            requests = requests or count_setting(f"{PREFIX}SPEND_MAX_ATTEMPTS")
            tokens = tokens or count_setting(f"{PREFIX}SPEND_MAX_INPUT_TOKENS")
        wrappers: dict[str, Any] = {
            "audit": JsonlAuditSink(log) if log else None,
            "spend_cap": SpendCap(requests, tokens) if requests or tokens else None,
        }
        if self.cache:
            from judgevet.providers.cache import AnswerCache

            wrappers["cache"] = stack.enter_context(AnswerCache(self.cache, days=self.cache_days))
        return wrappers


def _open_named(name: str, settings: dict[str, Any]) -> AbstractContextManager[Any]:
    return ProviderSource(name).open(**settings)
