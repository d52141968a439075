"""From settings to an open provider, with its cache, audit log and spend cap around it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from judgevet.identity import DEFAULT_MODEL
from judgevet.providers.audit import JsonlAuditSink
from judgevet.providers.contract import Provider, adapt
from judgevet.providers.environment import PREFIX, count_setting, setting
from judgevet.providers.registry import Preview, ProviderSettings, Registration, registration_for
from judgevet.providers.scope import ProviderFactory, provider_scope
from judgevet.providers.spend import SpendCap
from judgevet.providers.wrapping import layered, layers


class Guards(Struct, frozen=True):
    """`cache` and `audit_log` are paths. The last two are the limits of a spend cap."""

    cache: str | None = None
    cache_days: float = 30
    audit_log: str | None = None
    max_requests: int | None = None
    max_input_tokens: int | None = None

    def or_from_environment(self) -> Guards:
        return replace(
            self,
            audit_log=self.audit_log or setting(f"{PREFIX}AUDIT_PATH"),
            max_requests=self.max_requests or count_setting(f"{PREFIX}SPEND_MAX_ATTEMPTS"),
            max_input_tokens=self.max_input_tokens or count_setting(f"{PREFIX}SPEND_MAX_INPUT_TOKENS"),
        )


class ProviderPlan(Struct, frozen=True):
    """A provider that is not open yet. An `application`'s factory stands in for the one that `settings` names."""

    settings: ProviderSettings = ProviderSettings()
    guards: Guards = Guards()
    application: ProviderFactory | None = None

    @property
    def name(self) -> str | None:
        return None if self.application else self.settings.provider

    def preview(self) -> Preview:
        registration = self._registration()
        if registration.preview is None:  # opening such a provider could do anything
            return Preview(model=self.settings.model or DEFAULT_MODEL)
        return registration.preview(self.settings)

    @contextmanager
    def open(self, *, asynchronous: bool = False) -> Iterator[Provider]:
        """`asynchronous` asks for a provider's async form, where it has both."""
        registration = self._registration()
        with ExitStack() as stack:
            guards = OpenGuards(self.guards, stack)
            inner_cap = guards.take_spend_cap() if registration.counts_attempts else None
            factory = partial(registration.open, self.settings, asynchronous, inner_cap)
            provider = adapt(stack.enter_context(provider_scope(factory=factory)))
            yield guards.around(provider if registration.sets_model else self._named(provider))

    def _registration(self) -> Registration:
        if (application := self.application) is not None:
            return Registration(open=lambda *_: application(), takes=())
        return registration_for(self.settings)

    def _named(self, provider: Provider) -> Provider:
        """A third party's port does not know how it was reached."""
        identity = provider.identity
        if identity.class_name is not None:
            identity = replace(identity, provider=self.name, endpoint=self.settings.base_url)
        return replace(provider, identity=identity).with_model(self.settings.model)


class OpenGuards:
    """The open cache, log and cap. They are opened before a provider is, so that a wrong path costs nothing."""

    def __init__(self, guards: Guards, stack: ExitStack) -> None:
        self._audit = JsonlAuditSink(guards.audit_log) if guards.audit_log else None
        limits = (guards.max_requests, guards.max_input_tokens)
        self._spend_cap = SpendCap(*limits) if any(limits) else None
        self._cache = None
        if guards.cache:
            from judgevet.providers.cache import AnswerCache

            self._cache = stack.enter_context(AnswerCache(guards.cache, days=guards.cache_days))

    def take_spend_cap(self) -> SpendCap | None:
        cap, self._spend_cap = self._spend_cap, None
        return cap

    def around(self, provider: Provider) -> Provider:
        cache = partial(self._cache.layer, provider.identity.cache_key) if self._cache else None
        chosen = layers(
            audit=self._audit, cache=cache, spend_cap=self._spend_cap, requests_per_state=provider.requests_per_state
        )
        return layered(provider, chosen) if chosen else provider
