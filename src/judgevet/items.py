"""What is judged: a state, with any images."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

from judgevet.documents import fingerprint
from judgevet.media import ImageEvidence
from judgevet.state import State, check_state, require_content

if TYPE_CHECKING:
    from judgevet.photos import Photo

# Where a row was picked by its outcome, this field or column says so.
SELECTION_FIELD = "judgevet_selection"


class Item(Struct, gc=False):
    """One value from the reader to the record, so that resuming, the cache and a holdout agree on what is the same."""

    state: State
    evidence: ImageEvidence | None = None
    photos: tuple[Photo, ...] = ()
    _fingerprint: str | None = None

    @property
    def has_images(self) -> bool:
        return bool(self.photos or (self.evidence is not None and self.evidence.images))

    def require_content(self) -> None:
        """Beside images, the state may be blank."""
        (check_state if self.has_images else require_content)(self.state)

    def shown_to(self, questions: Iterable[str]) -> Item:
        """With a row's photos read from their files, as a provider is given them."""
        if not self.photos:
            return self
        from judgevet.photos import as_evidence

        return Item(self.state, as_evidence(self.photos, questions))

    @property
    def image_digests(self) -> object:
        """The images by their content, and the questions that see them. None where there are no images."""
        if self.evidence is None or not self.evidence.images:
            return [photo.sha256 for photo in self.photos] or None
        from hashlib import sha256

        images = [(image.id, image.media_type, sha256(image.data).hexdigest()) for image in self.evidence.images]
        return images, self.evidence.by_question

    @property
    def fingerprint(self) -> str:
        """Worked out when it is first needed, which for one judgment is never."""
        if self._fingerprint is None:
            self._fingerprint = fingerprint((self.state, self.image_digests) if self.has_images else self.state)
        return self._fingerprint
