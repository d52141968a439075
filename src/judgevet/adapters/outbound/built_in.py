"""The providers that ship with judgevet, in the form in which a third party would register one."""

from collections.abc import Callable
from functools import partial
from typing import Any

from judgevet.adapters.outbound.remote import AsyncHTTPSystemOneAdapter, HTTPSystemOneAdapter
from judgevet.adapters.outbound.remote.preview import Preview
from judgevet.adapters.outbound.remote.services import SERVICES
from judgevet.providers.retry import RetryPolicy
from judgevet.providers.spend import SpendCap


def _remote(
    provider: str,
    *,
    base_url: str | None = None,
    api_key: str | None = None,
    spend_cap: SpendCap | None = None,
    retry: RetryPolicy | None = None,
    asynchronous: bool = False,
    dry_run: bool = False,
) -> object:
    if dry_run:
        return Preview(provider, base_url)
    adapter = AsyncHTTPSystemOneAdapter if asynchronous else HTTPSystemOneAdapter
    return adapter(api_key, base_url, provider=provider, retry=retry, spend_cap=spend_cap)


def _local(*, model: str | None = None, windows: Any = None, dry_run: bool = False) -> object:
    from judgevet.adapters.outbound.local.preview import LocalPreview
    from judgevet.adapters.outbound.local.provider import LocalProvider

    provider = LocalProvider(model, windows=windows)
    return LocalPreview(provider) if dry_run else provider


PROVIDERS: dict[str, Callable[..., object]] = {**{name: partial(_remote, name) for name in SERVICES}, "local": _local}
