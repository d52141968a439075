"""The limits on what questions may put to the entailment model. The cheapest checks come first."""

from judgevet import limits
from judgevet.errors import ErrorKind, ProviderRequestError
from judgevet.local.engine.tokens import Tokenize, Tokens
from judgevet.local.prose import prose
from judgevet.local.zero_shot.claims import claims_of
from judgevet.questions import Noul, Question


def checked_claims(name: str, question: Question) -> list[str]:
    if len(prose(question.instructions)) > limits.LOCAL_INSTRUCTION_CHARACTERS:
        raise _too_wordy(name)
    # The lists are measured first, since wording a claim for each of their items would take long.
    if isinstance(question, Noul):
        lists = [side for side in (question.criteria or {}).values() if isinstance(side, list)]
        require_few_claims(sum(map(len, lists)), 0)
    claims = claims_of(question)
    if not claims:
        raise ProviderRequestError(f"question {name!r} is blank; write instructions or criteria")
    require_few_claims(len(claims), sum(map(len, claims)))
    return claims


def require_few_claims(claims: int, characters: int) -> None:
    if claims > limits.LOCAL_CLAIMS or characters > limits.LOCAL_CLAIM_CHARACTERS:
        raise ProviderRequestError(
            f"the questions are over the local model's limit of {limits.LOCAL_CLAIMS:,} claims or "
            f"{limits.LOCAL_CLAIM_CHARACTERS:,} characters of them, where each label, level and item of a Noul's "
            "criteria is a claim; use fewer, or shorter ones",
            kind=ErrorKind.TOO_LONG,
        )


def tokenized_claims(name: str, claims: list[str], tokenize: Tokenize) -> list[Tokens]:
    tokens = tokenize(claims)
    if max(map(len, tokens)) > limits.LOCAL_CLAIM_TOKENS:
        raise _too_wordy(name)
    return tokens


def _too_wordy(name: str) -> ProviderRequestError:
    return ProviderRequestError(
        f"question {name!r}: the local model reads at most {limits.LOCAL_INSTRUCTION_CHARACTERS:,} characters of "
        f"instructions, and {limits.LOCAL_CLAIM_TOKENS} tokens of the question with any one description; shorten them",
        kind=ErrorKind.TOO_LONG,
    )
