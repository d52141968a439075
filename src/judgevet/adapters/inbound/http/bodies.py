"""Request bodies: JSON, or the multipart form in which the vendor's SDK sends images."""

from collections.abc import Mapping
from typing import Any

from python_multipart.multipart import Field, File, FormParser, parse_options_header
from starlette.datastructures import Headers

from judgevet import limits
from judgevet.adapters.inbound.gate_request import GateRequest, read_questions, require_few_values
from judgevet.adapters.inbound.http.refusal import Refusal
from judgevet.documents import members
from judgevet.errors import ErrorKind, InputError, located
from judgevet.judge import Gate
from judgevet.manifest import decode_image
from judgevet.media import ImageAttachment, ImageEvidence
from judgevet.pictures import media_type_of
from judgevet.questions import Questions
from judgevet.state import load_with_state, state_text

JSON, MULTIPART = "application/json", "multipart/form-data"


def require_type(headers: Headers, *allowed: str) -> str:
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    # A form on a web page can send multipart too, but cannot add a header of its own.
    if media_type not in allowed or (media_type == MULTIPART and "authorization" not in headers):
        raise Refusal(f"Content-Type must be {JSON}", 415, kind=ErrorKind.INPUT)
    return media_type


def read_system_one(body: bytes, headers: Headers) -> GateRequest:
    parts = _read_parts(body, headers) if require_type(headers, JSON, MULTIPART) == MULTIPART else {"request": body}
    asked = read_json(parts.get("request", b""))
    if "state" not in asked or "questions" not in asked:
        raise InputError("the request needs the fields 'state' and 'questions'")
    gate = Gate(read_questions(asked["questions"]))
    return GateRequest(gate, asked["state"], _evidence_of(asked, gate.questions, parts))


def read_json(body: bytes) -> Mapping[str, Any]:
    try:
        return members(load_with_state(require_few_values(body.decode())), "the request")
    except UnicodeDecodeError:
        raise InputError("the body is not UTF-8") from None


def _read_parts(body: bytes, headers: Headers) -> dict[str, bytes]:
    parts: dict[str, bytes] = {}
    fault = InputError(f"the multipart body must hold a request and at most {limits.IMAGES} images")

    def keep(name: bytes | None, content: bytes) -> None:
        # A repeated name is refused too, or a million tiny parts could share one.
        if name is None or name.decode() in parts or len(parts) > limits.IMAGES:
            raise fault
        parts[name.decode()] = content

    def keep_field(field: Field) -> None:
        keep(field.field_name, field.value or b"")

    def keep_file(file: File) -> None:
        file.file_object.seek(0)
        keep(file.field_name, file.file_object.read())

    boundary = parse_options_header(headers["content-type"])[1].get(b"boundary")
    in_memory = {"MAX_MEMORY_FILE_SIZE": limits.BODY_BYTES}  # content stays off the disk
    try:
        parser = FormParser(MULTIPART, keep_field, keep_file, boundary=boundary, config=in_memory)
        parser.write(body)
        parser.finalize()
    except ValueError:
        raise fault from None
    return parts


def _evidence_of(request: Mapping[str, Any], questions: Questions, parts: Mapping[str, bytes]) -> ImageEvidence | None:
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
    with located("an asset"):
        return ImageAttachment(reference, data, media_type_of(data))
