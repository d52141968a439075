"""Saving a tuned policy. It replaces only one that was saved in the same way, and that nobody has edited since."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from judgevet import limits
from judgevet.documents import encode, fingerprint, load_json
from judgevet.errors import JudgevetError
from judgevet.files import PathLike, read_text
from judgevet.outputs import FileKind, replacing
from judgevet.policy import Policy, ValidatedPolicy
from judgevet.policy.validation import rules_fingerprint
from judgevet.policy_json import policy_from_json, policy_to_json


def save_tuned_policy(path: PathLike, policy: Policy | ValidatedPolicy) -> None:
    document = policy_to_json(policy)
    with replacing(path, TUNED_POLICY) as file:
        file.write(msgspec.json.format(encode({**document, "checksum": fingerprint(document)}), indent=2) + b"\n")


def _document(path: Path) -> Any:
    return load_json(read_text(path, limits.DEFINITION_BYTES))


def _was_tuned(path: Path) -> bool:
    with suppress(JudgevetError):
        document = _document(path)
        return (
            isinstance(document, dict)
            and "rules" in document
            and bool(document.get("checksum") or document.get("certificate"))
        )
    return False


def _edits_in(path: Path) -> list[str]:
    document = _document(path)
    if "checksum" in document:
        return [] if document.pop("checksum") == fingerprint(document) else ["the policy"]
    # As dump_policy writes it. The certificate then vouches for the rules.
    with suppress(JudgevetError):
        policy = policy_from_json(document)
        if policy.certificate and policy.certificate.fingerprints.rules == rules_fingerprint(policy.rules):
            return []
    return ["the rules"]


TUNED_POLICY = FileKind("a policy that tune wrote", _was_tuned, _edits_in, private=False)
