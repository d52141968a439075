"""Who gives an answer. Caches, records and certificates hold for one provider, since two may use one model name."""

from msgspec import Struct

from judgevet.documents import fingerprint

LOCAL_PROVIDER = "local"
ZERO_SHOT_PREFIX, TRAINED_PREFIX = "local-zero-shot-", "local-trained-"
DEFAULT_MODEL = "jev-latest"


class Source(Struct, frozen=True):
    """A provider's identity as records and certificates store it. None is what they do not know, or does not apply."""

    provider: str | None = None
    endpoint: str | None = None
    settings: str | None = None

    def matches(self, other: Source) -> bool:
        """Whether nothing that both know tells them apart."""
        if None not in (self.provider, other.provider) and self.provider != other.provider:
            return False
        mine, theirs = (self.endpoint, self.settings), (other.endpoint, other.settings)
        return mine == theirs or (None, None) in (mine, theirs)

    def __str__(self) -> str:
        return " at ".join(filter(None, [self.provider or self.settings, self.endpoint])) or "another provider"


class ProviderIdentity(Struct, frozen=True):
    """`provider` is its name, `endpoint` its URL, and `model` the one that it is asked for, which may be an alias.

    `settings` is text that changes whenever its answers would. `class_name` is set for an application's own provider,
    which may have nothing else to be known by.
    """

    provider: str | None = None
    endpoint: str | None = None
    model: str = DEFAULT_MODEL
    settings: str | None = None
    class_name: str | None = None

    @property
    def cache_key(self) -> str:
        """Stored caches depend on this text, so it must never change."""
        if self.settings:
            return self.settings
        return f"{self.provider} {self.endpoint}" if self.provider else self.class_name or ""

    @property
    def source(self) -> Source:
        """An application's settings and URL may hold a secret, so only their fingerprint is stored."""
        if self.class_name is None:
            return Source(self.provider, self.endpoint)
        if self.settings:
            return Source(self.provider, settings=fingerprint(self.settings))
        name = self.class_name.rpartition(".")[2]  # a script's module is __main__ in one run, and its name in the next
        return Source(self.provider, settings=f"{name} {fingerprint(self.endpoint)}" if self.endpoint else name)


def names_its_weights(model: str) -> bool:
    """A local model's id covers its weights, so it means the same whoever serves it."""
    return model.startswith((ZERO_SHOT_PREFIX, TRAINED_PREFIX))
