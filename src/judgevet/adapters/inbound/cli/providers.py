"""The options that choose a provider."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from msgspec.structs import replace

from judgevet.adapters.inbound.cli.inputs import GateFolder
from judgevet.adapters.inbound.cli.options import Option
from judgevet.documents import suggestion
from judgevet.errors import ConfigurationError, ErrorKind, UsageError
from judgevet.gates.cascade import Cascade
from judgevet.gates.keeping import KEEP_SHARE, Keeper
from judgevet.gates.opened import OpenGate, open_cascade
from judgevet.identity import LOCAL_PROVIDER, Source
from judgevet.judge import Gate
from judgevet.providers import ProviderFactory
from judgevet.providers.assembly import Guards, ProviderPlan
from judgevet.providers.contract import Provider
from judgevet.providers.environment import read_key
from judgevet.providers.registry import DEFAULT_PROVIDER, ProviderSettings, window_rules

_PROVIDER, _GUARDS, _KEEP = "Provider", "Cache, audit and spend", "Keeping rows to label"
_NAMES = (
    "Jev: typesafe (default), openrouter, vercel, openai, ollama, llamacpp. Chat models: chat, openai-chat, "
    "openrouter-chat, ollama-chat, anthropic, gemini, lmstudio. Or local, or module:attr."
)
_MODELS = "A model's name. For local: base, large, multilingual, a hub name or a folder. A chat model may take +stated."
_WINDOWS = "Local model, long text: does any window decide, or all? Or QUESTION=any."


@dataclass(frozen=True, repr=False)
class ProviderOptions:
    application: ProviderFactory | None = None
    gate: GateFolder = None
    provider: Annotated[str | None, Option(_NAMES, "NAME", _PROVIDER)] = None
    model: Annotated[str | None, Option(_MODELS, "NAME", _PROVIDER)] = None
    base_url: Annotated[str | None, Option("Any compatible server.", "URL", _PROVIDER)] = None
    api_key: Annotated[str | None, Option("Others can see it; prefer a variable or a file.", "KEY", _PROVIDER)] = None
    api_key_file: Annotated[str | None, Option("A file that holds the key.", "FILE", _PROVIDER)] = None
    windows: Annotated[list[str] | None, Option(_WINDOWS, "RULE", _PROVIDER)] = None
    cache: Annotated[str | None, Option("Reuse answers from this SQLite file.", "FILE", _GUARDS)] = None
    cache_days: Annotated[float, Option("How long a cached answer lasts.", "DAYS", _GUARDS)] = 30
    audit_log: Annotated[str | None, Option("Append a record of each judgment.", "FILE", _GUARDS)] = None
    max_requests: Annotated[int | None, Option("Stop after this many requests.", "N", _GUARDS, least=1)] = None
    max_input_tokens: Annotated[int | None, Option("Stop after this many input tokens.", "N", _GUARDS, least=1)] = None

    def __post_init__(self) -> None:
        chosen = ("provider", "base_url", "api_key", "api_key_file", "windows")
        for field in (*chosen, "model", "cache", "audit_log"):
            option, value = f"--{field.replace('_', '-')}", vars(self)[field]
            if self.application and field in chosen and value is not None:
                raise UsageError(f"{option} does not apply: this application has its own provider")
            if value == "":  # an unset shell variable must not fall back to the hosted service
                raise UsageError(f"{option} is empty; give it a value, or leave it out")
            if self.gate is not None and value is not None and field in ("provider", "base_url", "windows", "model"):
                raise UsageError(f"{option} does not apply: the gate folder names its providers and models")
        if self.gate == "":
            raise UsageError("--gate is empty; give it a value, or leave it out")
        if self.api_key and self.api_key_file:
            raise UsageError("give --api-key or --api-key-file, not both")

    @cached_property
    def plan(self) -> ProviderPlan:
        key = self.api_key if self.api_key_file is None else read_key(self.api_key_file, "--api-key-file")
        windows = window_rules(self.windows or ())
        settings = ProviderSettings(self.provider or DEFAULT_PROVIDER, self.model, self.base_url, key, windows)
        guards = Guards(self.cache, self.cache_days, self.audit_log, self.max_requests, self.max_input_tokens)
        return ProviderPlan(settings, guards if self.application else guards.or_from_environment(), self.application)

    def cascade(self, read_rules: Callable[[], Gate], *rule_options: str | None) -> Cascade:
        """The gate folder as it is now. If none was named, one tier with the rules that `rule_options` give."""
        if self.gate is None:
            return Cascade.of(self._fitting(read_rules()))
        if any(option is not None for option in rule_options):
            raise UsageError("--gate gives the questions and the policy; leave those out")
        from judgevet.gates.folder import read_cascade

        return read_cascade(self.gate)

    def plans_for(self, cascade: Cascade) -> list[ProviderPlan]:
        """A key is sent to one tier only, which has to be plain: the only one that is not local."""
        if self.gate is None:
            return [self.plan]
        remote = [tier for tier in cascade.tiers if tier.provider.provider != LOCAL_PROVIDER]
        key = self.plan.settings.api_key
        if (key and len(remote) != 1) or (self.application and len(cascade.tiers) > 1):
            raise UsageError(
                "with several tiers, each takes its key from its own variable, and none is an application's"
            )
        return [
            replace(self.plan, settings=replace(tier.provider, api_key=key if tier in remote else None))
            for tier in cascade.tiers
        ]

    def _fitting(self, gate: Gate) -> Gate:
        """Refuse a slip in --windows, and a provider that the policy was not certified on, before one is opened."""
        rules = self.plan.settings.windows
        if isinstance(rules, dict) and (unknown := rules.keys() - gate.questions.keys()):
            name = min(unknown)
            raise UsageError(f"--windows: there is no question {name!r:.40}{suggestion(name, gate.questions)}")
        certificate = gate.policy.policy.certificate if gate.policy else None
        defaulted = not (self.application or self.provider or self.base_url)
        # A forgotten --provider must not send the state to the hosted service, only to refuse its answer.
        if defaulted and certificate and certificate.provider not in (None, DEFAULT_PROVIDER):
            message = "--policy: it was certified on another provider than the default; name that one with --provider"
            raise ConfigurationError(message, kind=ErrorKind.CERTIFICATE)
        gate.check_certificate(Source(self.plan.name))
        return gate

    @contextmanager
    def acquire(self, plan: ProviderPlan | None = None, *, asynchronous: bool = False) -> Iterator[Provider]:
        with (plan or self.plan).open(asynchronous=asynchronous) as provider, _interruptible([provider]):
            yield provider

    @contextmanager
    def open(self, cascade: Cascade, keeper: Keeper | None = None, *, asynchronous: bool = False) -> Iterator[OpenGate]:
        with (
            open_cascade(cascade, self.plans_for(cascade), keeper, asynchronous=asynchronous) as opened,
            _interruptible(opened.providers),
        ):
            yield opened


@contextmanager
def _interruptible(providers: Sequence[Provider]) -> Iterator[None]:
    """Python cannot handle Ctrl-C while such a provider waits, so the system is left to end the process."""
    is_blocked = any(provider.blocks_signals for provider in providers)
    with ExitStack() as stack:
        if is_blocked and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            with suppress(ValueError):  # not the main thread
                stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_DFL))
        yield


def opened_with_of(settings: ProviderSettings) -> dict[str, Any]:
    """What a later command needs to reach this model. A service's name for it can be read from the answers."""
    model, rules = settings.model or "", settings.windows
    if not (os.path.isdir(model) or (settings.provider == LOCAL_PROVIDER and "/" in model)):
        return {"base_url": settings.base_url}
    windows = [rules] if isinstance(rules, str) else [f"{name}={rule}" for name, rule in (rules or {}).items()]
    return {"base_url": settings.base_url, "model": model, "windows": windows or None}


@dataclass(frozen=True)
class KeepOptions:
    keep: Annotated[str | None, Option("Add the rows for review, and some at random, to this file.", "FILE", _KEEP)] = (
        None
    )
    keep_share: Annotated[float, Option("The share that is kept at random.", "SHARE", _KEEP)] = KEEP_SHARE

    @cached_property
    def keeper(self) -> Keeper | None:
        return None if self.keep is None else Keeper(self.keep, self.keep_share)
