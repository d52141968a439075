"""What is judged: a state, with any images."""

from msgspec import Struct

from judgevet.documents import fingerprint
from judgevet.media import ImageEvidence
from judgevet.state import State


class Item(Struct, gc=False):
    """One value from the reader to the record, so that resuming, the cache and a holdout agree on what is the same."""

    state: State
    evidence: ImageEvidence | None = None
    _fingerprint: str | None = None

    @property
    def has_images(self) -> bool:
        return self.evidence is not None and bool(self.evidence.images)

    @property
    def image_digests(self) -> object:
        """The images by their content, and the questions that see them. None where there are no images."""
        if self.evidence is None or not self.evidence.images:
            return None
        from hashlib import sha256

        images = [(image.id, image.media_type, sha256(image.data).hexdigest()) for image in self.evidence.images]
        return images, self.evidence.by_question

    @property
    def fingerprint(self) -> str:
        """Worked out when it is first needed, which for one judgment is never."""
        if self._fingerprint is None:
            self._fingerprint = fingerprint((self.state, self.image_digests) if self.has_images else self.state)
        return self._fingerprint
