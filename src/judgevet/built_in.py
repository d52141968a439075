"""The providers that ship with judgevet. Each says what it takes, and how it is opened and previewed."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, cast

from msgspec import Raw

from judgevet.identity import LOCAL_PROVIDER
from judgevet.media import check_capabilities
from judgevet.providers.contract import Call
from judgevet.providers.registry import Preview, ProviderSettings, Registration, plain_request
from judgevet.providers.spend import SpendCap
from judgevet.remote import AsyncHTTPSystemOneAdapter, HTTPSystemOneAdapter
from judgevet.remote.services import SERVICES, service_named
from judgevet.remote.settings import Endpoint

if TYPE_CHECKING:
    from judgevet.local import LocalProvider
    from judgevet.local.windows import Windows


def _open_remote(settings: ProviderSettings, asynchronous: bool, cap: SpendCap | None) -> AbstractContextManager[Any]:
    where = (settings.api_key, settings.base_url, settings.model)
    if asynchronous:  # its connections end with the event loop
        return nullcontext(AsyncHTTPSystemOneAdapter(*where, provider=settings.provider, spend_cap=cap))
    return HTTPSystemOneAdapter(*where, provider=settings.provider, spend_cap=cap)


def _preview_remote(settings: ProviderSettings) -> Preview:
    service = service_named(settings.provider, settings.base_url)

    def request(call: Call) -> object:
        service.check(call)
        return Raw(service.encode(service.dialect.preview(call)))

    return Preview(
        url=Endpoint(service, settings.base_url).url,
        model=service.model_id(settings.model),
        dollars_per_million_tokens=service.dollars_per_million_tokens,
        request=request,
        added_tokens=service.added_tokens,
        requests_per_state=service.dialect.requests_per_state,
    )


def _local(settings: ProviderSettings) -> LocalProvider:
    """Making it loads no model."""
    from judgevet.local import LocalProvider

    return LocalProvider(settings.model, windows=cast("Windows", settings.windows))


def _preview_local(settings: ProviderSettings) -> Preview:
    provider = _local(settings)

    def request(call: Call) -> object:
        shown, questions = {}, dict(call.questions)
        if (evidence := call.item.evidence) is not None:
            check_capabilities(evidence, provider.capabilities())
            shown = provider.captions(questions, evidence)
            questions = {name: each for name, each in questions.items() if not evidence.by_question.get(name)}
        workload = provider.workload(questions)
        if call.item.state:
            workload.measure(call.item.state)
        return {**plain_request(call), "zero_shot": workload.to_json(call.item.state) | shown}

    return Preview(
        model=provider.default_model,
        dollars_per_million_tokens=0.0,
        request=request,
        state_check=lambda questions: provider.workload(questions).measure,
    )


_REMOTE = Registration(
    open=_open_remote, takes=("base_url", "api_key"), preview=_preview_remote, sets_model=True, counts_attempts=True
)
_LOCAL = Registration(
    open=lambda settings, *_: nullcontext(_local(settings)), takes=("windows",), preview=_preview_local, sets_model=True
)
PROVIDERS = {**dict.fromkeys(SERVICES, _REMOTE), LOCAL_PROVIDER: _LOCAL}
