"""A picture file that a row names. Only its checksum and its look stay in memory; it is read again when asked about."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from judgevet import limits
from judgevet.documents import printable
from judgevet.errors import ErrorKind, InputError, located
from judgevet.files import PathLike, read_bytes
from judgevet.media import ImageAttachment, ImageEvidence
from judgevet.pictures import look_of, media_type_of


class Photo(Struct, frozen=True):
    """`name` is the path as the user gave it."""

    name: str
    path: str
    sha256: str
    look: bytes

    def read(self) -> bytes:
        with located(_place(self.name)):
            data = read_bytes(self.path, limits.PHOTO_BYTES)
            if hashlib.sha256(data).hexdigest() != self.sha256:
                raise InputError("has changed since it was first read; run the same command again")
        return data


def read_photos(names: Sequence[PathLike], folder: PathLike | None = None) -> tuple[Photo, ...]:
    """With a `folder`, a name in text must lead to a file in it or below. A path object is the program's own choice."""
    if len(names) > limits.IMAGES:
        raise InputError(f"there are {len(names)} images; the limit is {limits.IMAGES}", kind=ErrorKind.TOO_LONG)
    photos, size = [], 0
    for name in names:
        with located(_place(name)):
            path = Path(name).absolute() if folder is None or not isinstance(name, str) else file_below(folder, name)
            data = read_bytes(path, limits.PHOTO_BYTES)
            photos.append(Photo(printable(os.fspath(name)), str(path), hashlib.sha256(data).hexdigest(), look_of(data)))
        if (size := size + len(data)) > limits.TOTAL_PHOTO_BYTES:
            limit = limits.size_text(limits.TOTAL_PHOTO_BYTES)
            raise InputError(f"the images together are over the limit of {limit}", kind=ErrorKind.TOO_LONG)
    return tuple(photos)


def file_below(folder: PathLike, name: str, owner: str = "input") -> Path:
    """An input may come from a stranger, and must not send files from elsewhere on this machine."""
    top = Path(os.path.realpath(folder))
    path = None if "\0" in name or "://" in name else Path(os.path.realpath(top / name.replace("\\", "/")))
    if path is None or not path.is_relative_to(top):
        raise InputError(f"must be a relative path to a file in the {owner}'s folder or below it")
    if not os.path.isfile(path):
        raise InputError("names no file")
    return path


def as_evidence(photos: Sequence[Photo], questions: Iterable[str]) -> ImageEvidence:
    return seen_by_all([photo.read() for photo in photos], questions)


def seen_by_all(contents: Sequence[bytes], questions: Iterable[str]) -> ImageEvidence:
    """Ids are positions, so that a cache goes by content and no path is sent."""
    images = [ImageAttachment(str(number), data, media_type_of(data)) for number, data in enumerate(contents, 1)]
    return ImageEvidence(images, dict.fromkeys(questions, tuple(image.id for image in images)))


def _place(name: PathLike) -> str:
    return f"the image {os.fspath(name)!r:.200}"
