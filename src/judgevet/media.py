"""Images as evidence for questions. Non-empty evidence is sent as images or refused, never left out."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from msgspec import Struct
from msgspec.structs import force_setattr

from judgevet import limits
from judgevet.answers import SystemOneResponse, check_response
from judgevet.errors import InputError, MissingEvidenceError, ProviderCapabilityError, ProviderRequestError
from judgevet.questions import AnyQuestions, Questions, as_questions
from judgevet.state import State, check_state

if TYPE_CHECKING:
    from judgevet.providers import AsyncSystemOnePort, SystemOnePort

__all__ = [
    "ImageAttachment",
    "ImageEvidence",
    "MediaCapabilities",
    "MediaSystemOnePort",
    "MissingEvidenceError",
    "async_judge_with_images",
    "judge_with_images",
]

SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def _names(values: object, place: str) -> tuple[str, ...]:
    if not isinstance(values, list | tuple | set | frozenset) or not all(isinstance(name, str) for name in values):
        raise InputError(f"{place} must be a list of strings")
    if len(set(values)) != len(values):
        raise InputError(f"{place} lists the same id twice")
    return tuple(values)


class ImageAttachment(Struct, frozen=True):
    id: str
    data: bytes
    media_type: str

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not self.id:
            raise InputError("an image's id must be a non-empty string")
        if not isinstance(self.data, bytes) or not self.data:
            raise InputError(f"image {self.id!r} holds no bytes")
        if not re.match(SIGNATURES.get(self.media_type, b""), self.data):
            raise InputError(f"image {self.id!r} is not {self.media_type}; correct its media_type, or convert it")

    def __repr__(self) -> str:
        return f"ImageAttachment({self.id!r}, <{len(self.data)} bytes>, {self.media_type!r})"


class ImageEvidence(Struct, frozen=True):
    """Images, the ones that each question sees, and the questions that must not be asked without any."""

    images: Sequence[ImageAttachment]
    by_question: Mapping[str, Sequence[str]]
    required: Collection[str] = ()

    def __post_init__(self) -> None:
        force_setattr(self, "images", tuple(self.images))
        force_setattr(self, "by_question", {name: _names(ids, name) for name, ids in self.by_question.items()})
        force_setattr(self, "required", frozenset(_names(self.required, "required")))
        known = set(_names([image.id for image in self.images], "images"))
        used = {image_id for ids in self.by_question.values() for image_id in ids}
        if unknown := used - known:
            raise InputError(f"by_question names the image {min(unknown)!r}, which is not among the images")
        if unused := known - used:
            raise InputError(f"no question uses the image {min(unused)!r}; add it to by_question, or remove it")

    def images_for(self, question: str) -> list[ImageAttachment]:
        by_id = {image.id: image for image in self.images}
        return [by_id[image_id] for image_id in self.by_question.get(question, ())]


class MediaCapabilities(Struct, frozen=True):
    image_types: Collection[str]
    max_images: int = limits.IMAGES
    max_image_bytes: int = limits.IMAGE_BYTES
    max_total_bytes: int = limits.TOTAL_IMAGE_BYTES

    def __post_init__(self) -> None:
        force_setattr(self, "image_types", frozenset(_names(self.image_types, "image_types")))


NO_IMAGES = MediaCapabilities(())


@runtime_checkable
class MediaSystemOnePort(Protocol):
    def system_one(self, state: State, questions: Questions, model: str) -> SystemOneResponse: ...

    def capabilities(self, model: str) -> MediaCapabilities: ...

    def system_one_media(
        self, state: State, questions: Questions, model: str, *, evidence: ImageEvidence
    ) -> SystemOneResponse: ...


def judge_with_images(
    port: "SystemOnePort", state: State, questions: AnyQuestions, model: str, *, evidence: ImageEvidence
) -> SystemOneResponse:
    """Checked answers from `port`'s `model` to `questions` about `state` and the images in `evidence`."""
    check_state(state)
    typed = as_questions(questions)
    return check_response(call_port(port, state, typed, model, evidence), typed)


async def async_judge_with_images(
    port: "AsyncSystemOnePort", state: State, questions: AnyQuestions, model: str, *, evidence: ImageEvidence
) -> SystemOneResponse:
    """`judge_with_images`, with an async `port`."""
    check_state(state)
    typed = as_questions(questions)
    return check_response(await call_port(port, state, typed, model, evidence), typed)


def call_port(port: Any, state: State, questions: Questions, model: str, evidence: ImageEvidence | None) -> Any:
    """Call the method that the evidence needs. An async port's result is still to be awaited."""
    if evidence is not None:
        check_evidence(evidence, questions)
        if evidence.images:
            check_capabilities(evidence, capabilities_of(port, model))
            return port.system_one_media(state, questions, model, evidence=evidence)
    return port.system_one(state, questions, model)


def capabilities_of(port: object, model: str) -> MediaCapabilities:
    return port.capabilities(model) if isinstance(port, MediaSystemOnePort) else NO_IMAGES


def check_evidence(evidence: ImageEvidence, questions: Questions) -> None:
    if unknown := {*evidence.by_question, *evidence.required} - questions.keys():
        raise ProviderRequestError(f"the evidence names {min(unknown)!r}, which is not one of the questions")
    if bare := [name for name in evidence.required if not evidence.by_question.get(name)]:
        raise MissingEvidenceError(f"the question {min(bare)!r} requires an image; give it one in by_question")


def check_capabilities(evidence: ImageEvidence, offer: MediaCapabilities) -> None:
    if not offer.image_types:
        raise ProviderCapabilityError(
            "this provider takes no images (one that does has capabilities and system_one_media); "
            "choose another, or leave the evidence out"
        )
    if len(evidence.images) > offer.max_images:
        raise ProviderCapabilityError(f"there are {len(evidence.images)} images; the limit is {offer.max_images}")
    for image in evidence.images:
        if image.media_type not in offer.image_types:
            taken = ", ".join(sorted(offer.image_types))
            raise ProviderCapabilityError(f"image {image.id!r} is {image.media_type}; this provider takes {taken}")
        if len(image.data) > offer.max_image_bytes:
            limit = limits.size_text(offer.max_image_bytes)
            raise ProviderCapabilityError(f"image {image.id!r} is over the limit of {limit}")
    if sum(len(image.data) for image in evidence.images) > offer.max_total_bytes:
        limit = limits.size_text(offer.max_total_bytes)
        raise ProviderCapabilityError(f"the images together are over the limit of {limit}")
