"""Who gave an answer. Saved answers and certificates hold for one provider, since two may use one model name."""

from msgspec import Struct

LOCAL_PROVIDER = "local"
ZERO_SHOT_PREFIX, TRAINED_PREFIX = "local-zero-shot-", "local-trained-"


class ProviderIdentity(Struct, frozen=True, omit_defaults=True):
    """None stands for what is not known, or does not apply.

    `provider` is its name, `endpoint` a service's URL, and `model` the model that is asked for. `settings` tells an
    application's own providers apart: it is the provider's class, or a fingerprint of its `cache_identity`.
    """

    provider: str | None = None
    endpoint: str | None = None
    model: str | None = None
    settings: str | None = None

    def is_same_source(self, other: "ProviderIdentity") -> bool:
        """Whether nothing that both know tells them apart. The model is left to the answers, which resolve an alias."""
        if None not in (self.provider, other.provider) and self.provider != other.provider:
            return False
        mine, theirs = (self.endpoint, self.settings), (other.endpoint, other.settings)
        return mine == theirs or (None, None) in (mine, theirs)

    def __str__(self) -> str:
        return " at ".join(filter(None, [self.provider or self.settings, self.endpoint])) or "another provider"


def names_its_weights(model: str) -> bool:
    """A local model's id covers its weights, so it means the same whoever serves it."""
    return model.startswith((ZERO_SHOT_PREFIX, TRAINED_PREFIX))
