"""The ways in which System One services take images. Each adds them to a request, and returns any headers."""

import os
from base64 import b64encode
from io import BytesIO
from typing import Any

from msgspec.structs import replace

from judgevet.errors import ProviderCapabilityError
from judgevet.media import ImageAttachment
from judgevet.providers.contract import Call
from judgevet.questions import Question

_SIDE_PIXELS = range(280, 1568 + 1)


def as_assets(body: dict[str, Any], call: Call) -> dict[str, str]:
    """The service puts an image wherever its reference occurs, so each question's instructions name its own."""
    evidence = call.item.evidence
    assert evidence is not None
    # Random, so that no state can hold a reference and draw an image into every question.
    references = {image.id: f"image-{os.urandom(16).hex()}" for image in evidence.images}
    body["assets"] = {references[image.id]: _asset(image) for image in evidence.images}
    body["questions"] = {
        name: _referring(question, [references[image.id] for image in evidence.images_for(name)])
        for name, question in call.questions.items()
    }
    return {"TypeSafe-Danger-Zone-Images": "true"}


def as_shared_base64(body: dict[str, Any], call: Call) -> dict[str, str]:
    body["images"] = [as_base64(image) for image in _shared(call)]
    return {}


def as_shared_data_urls(body: dict[str, Any], call: Call) -> dict[str, str]:
    body["images"] = [data_url(image) for image in _shared(call)]
    return {}


def data_url(image: ImageAttachment) -> str:
    return f"data:{image.media_type};base64,{as_base64(image)}"


def as_base64(image: ImageAttachment) -> str:
    return b64encode(image.data).decode()


def _asset(image: ImageAttachment) -> dict[str, str]:
    import imagesize

    try:
        width, height = imagesize.get(BytesIO(image.data))
    except ValueError:
        width = height = -1
    if width not in _SIDE_PIXELS or height not in _SIDE_PIXELS:
        size = f"is {width} by {height} pixels" if width > 0 else "is damaged"
        raise ProviderCapabilityError(
            f"image {image.id!r} {size}; this service takes {_SIDE_PIXELS[0]} to {_SIDE_PIXELS[-1]} pixels a side"
        )
    return {"type": "image", "format": image.media_type.removeprefix("image/"), "data_base64": as_base64(image)}


def _referring(question: Question, references: list[str]) -> Question:
    instructions = question.instructions
    if not references:
        return question
    if instructions is None or isinstance(instructions, str):
        return replace(question, instructions="\n".join(filter(None, [instructions, *references])))
    return replace(question, instructions=[instructions, *references])


def _shared(call: Call) -> list[ImageAttachment]:
    evidence = call.item.evidence
    assert evidence is not None
    if len({frozenset(evidence.by_question.get(name, ())) for name in call.questions}) > 1:
        raise ProviderCapabilityError(
            "this service shows every image to every question; give all questions the same images, or ask them apart"
        )
    return evidence.images_for(next(iter(call.questions)))
