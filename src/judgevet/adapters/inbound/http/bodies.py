"""Request bodies: JSON, or the multipart form in which the vendor's SDK sends images."""

import asyncio
import re
from collections.abc import AsyncGenerator, Mapping
from typing import Any

from starlette.datastructures import Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from judgevet import limits
from judgevet.adapters.inbound.http.admission import Refusal
from judgevet.documents import members
from judgevet.errors import InputError
from judgevet.manifest import decode_image
from judgevet.media import SIGNATURES, ImageAttachment, ImageEvidence
from judgevet.questions import Questions
from judgevet.state import load_with_state, state_text

JSON, MULTIPART = "application/json", "multipart/form-data"


def require_type(headers: Headers, *allowed: str) -> str:
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    # A form on a web page can send multipart too, but cannot add a header of its own.
    if media_type not in allowed or (media_type == MULTIPART and "authorization" not in headers):
        raise Refusal(f"Content-Type must be {JSON}", 415, kind="input")
    return media_type


async def read_json(body: bytes) -> Mapping[str, Any]:
    try:
        text = body.decode()
        # A large body is read on a thread, so that other requests are served meanwhile.
        document = load_with_state(text) if len(text) < 100_000 else await asyncio.to_thread(load_with_state, text)
        return members(document, "the request")
    except UnicodeDecodeError:
        raise InputError("the body is not UTF-8") from None


async def read_parts(body: bytes, headers: Headers) -> dict[str, bytes]:
    async def whole() -> AsyncGenerator[bytes, None]:
        yield body

    parser = MultiPartParser(headers, whole(), max_files=limits.IMAGES, max_fields=1, max_part_size=limits.BODY_BYTES)
    parser.spool_max_size = limits.BODY_BYTES  # content stays off the disk
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError):
        raise InputError(f"the multipart body must hold a request and at most {limits.IMAGES} images") from None
    return {name: await part.read() if isinstance(part, UploadFile) else part.encode() for name, part in form.items()}


def evidence_of(request: Mapping[str, Any], questions: Questions, parts: Mapping[str, bytes]) -> ImageEvidence | None:
    """A question sees each image whose reference occurs in the state or in its own wording."""
    if request.get("images"):
        raise InputError('send images as "assets"; this server does not take "images"')
    assets = members(request.get("assets") or {}, "assets")
    if len(assets) > limits.IMAGES:
        raise InputError(f"assets holds more than {limits.IMAGES} images")
    if not assets:
        return None
    images = [_image(reference, members(asset, "an asset"), parts) for reference, asset in assets.items()]

    def named_in(content: object) -> set[str]:
        text = state_text([content])
        return {reference for reference in assets if reference in text}

    shared = named_in(request["state"])
    return ImageEvidence(images, {name: sorted(shared | named_in(asked)) for name, asked in questions.items()})


def _image(reference: str, asset: Mapping[str, Any], parts: Mapping[str, bytes]) -> ImageAttachment:
    data = parts.get(str(asset["part"]), b"") if asset.get("part") else decode_image(str(asset.get("data_base64")))
    for media_type, signature in SIGNATURES.items():
        if re.match(signature, data):
            return ImageAttachment(reference, data, media_type)
    raise InputError("an asset is not a PNG, JPEG or WebP image")
