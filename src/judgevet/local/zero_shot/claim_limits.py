"""The limits on what questions may put to the entailment model."""

from collections.abc import Sequence

from judgevet import limits
from judgevet.errors import ErrorKind, ProviderRequestError
from judgevet.local.engine.tokens import Tokenize, Tokens


def require_few_claims(claims: int, characters: int) -> None:
    if claims > limits.LOCAL_CLAIMS or characters > limits.LOCAL_CLAIM_CHARACTERS:
        raise ProviderRequestError(
            f"the questions are over the local model's limit of {limits.LOCAL_CLAIMS:,} claims or "
            f"{limits.LOCAL_CLAIM_CHARACTERS:,} characters of them, where each label, level and item of a Noul's "
            "criteria is a claim; use fewer, or shorter ones",
            kind=ErrorKind.TOO_LONG,
        )


def tokenized_claims(name: str, claims: Sequence[str], tokenize: Tokenize) -> list[Tokens]:
    tokens = tokenize(claims)
    if max(map(len, tokens), default=0) > limits.LOCAL_CLAIM_TOKENS:
        raise too_wordy(name)
    return tokens


def too_wordy(name: str) -> ProviderRequestError:
    return ProviderRequestError(
        f"question {name!r}: the local model reads at most {limits.LOCAL_INSTRUCTION_CHARACTERS:,} characters of "
        f"instructions, and {limits.LOCAL_CLAIM_TOKENS} tokens of the question with any one description; shorten them",
        kind=ErrorKind.TOO_LONG,
    )
