"""The JSON manifest that describes image evidence."""

import base64
import os
from collections.abc import Callable
from pathlib import Path

from judgevet import limits
from judgevet.documents import check_json, fields, load_json, members
from judgevet.errors import ErrorKind, InputError, located
from judgevet.files import PathLike, read_bytes, read_text
from judgevet.media import SIGNATURES, ImageAttachment, ImageEvidence
from judgevet.photos import file_below


def read_manifest(path: PathLike) -> ImageEvidence:
    """Evidence from a manifest file, whose images lie in its folder or below."""
    folder = Path(path).parent.resolve()

    def read_image(relative: str) -> bytes:
        if os.path.isabs(relative):
            raise InputError("must be a relative path to a file in the manifest's folder or below it")
        return read_bytes(file_below(folder, relative, "manifest"), limits.IMAGE_BYTES)

    return _evidence(load_json(read_text(path, limits.MANIFEST_BYTES)), "path", read_image)


def inline_manifest(manifest: object) -> ImageEvidence:
    """Evidence from a manifest that holds its images as `data_base64`, and can name no file."""
    return _evidence(manifest, "data_base64", decode_image)


def decode_image(text: str) -> bytes:
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        raise InputError("is not base64") from None
    if len(data) > limits.IMAGE_BYTES:
        raise InputError(f"is over the limit of {limits.size_text(limits.IMAGE_BYTES)}", kind=ErrorKind.TOO_LONG)
    return data


def _evidence(document: object, source: str, load: Callable[[str], bytes]) -> ImageEvidence:
    manifest = fields(document, "the manifest", ("images", "by_question"), ("required", "$schema"))
    check_json(manifest, "manifest")
    if not isinstance(manifest["images"], list) or len(manifest["images"]) > limits.IMAGES:
        raise InputError(f"images must be a list of at most {limits.IMAGES} images")
    images: list[ImageAttachment] = []
    for position, entry in enumerate(manifest["images"]):
        place = f"images[{position}]"
        if not all(isinstance(value, str) for value in fields(entry, place, ("id", source, "media_type")).values()):
            raise InputError(f"{place}: id, {source} and media_type must be strings")
        if entry["media_type"] not in SIGNATURES:
            raise InputError(f"{place}.media_type must be one of {', '.join(SIGNATURES)}")
        with located(f"{place}.{source}"):
            images.append(ImageAttachment(entry["id"], load(entry[source]), entry["media_type"]))
        if sum(len(image.data) for image in images) > limits.TOTAL_IMAGE_BYTES:
            limit = limits.size_text(limits.TOTAL_IMAGE_BYTES)
            raise InputError(f"the images together are over the limit of {limit}", kind=ErrorKind.TOO_LONG)
    return ImageEvidence(images, members(manifest["by_question"], "by_question"), manifest.get("required", ()))
