"""The local provider in a dry run. It refuses what a real run would, and downloads nothing."""

from typing import Any

from judgevet.errors import ProviderUnavailableError
from judgevet.media import NO_IMAGES, check_capabilities
from judgevet.providers.steps import Call

from .provider import LocalProvider


class LocalPreview:
    def __init__(self, provider: LocalProvider) -> None:
        self.default_model = provider.default_model
        self.workload = provider.workload

    def request(self, call: Call) -> dict[str, object]:
        """A call with no state checks only the questions."""
        if call.evidence is not None and call.evidence.images:
            check_capabilities(call.evidence, NO_IMAGES)
        workload = self.workload(call.questions)
        if call.state:
            workload.measure(call.state)
        return {"model": call.model, "state": call.state, "questions": call.questions}

    def system_one(self, *arguments: Any) -> Any:
        raise ProviderUnavailableError("a dry run asks nothing")
