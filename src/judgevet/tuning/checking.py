"""Whether newly labelled records contradict a certificate."""

from typing import Any

from msgspec import Struct

from judgevet.batch import replay_rows
from judgevet.batch.replaying import AnyPolicy, AnyRecords, as_records
from judgevet.batch.summary import Scores, Share
from judgevet.errors import PolicyDefinitionError
from judgevet.policy import Certificate, validate_policy
from judgevet.policy.certificate import Bound
from judgevet.questions import AnyQuestions
from judgevet.tuning.bound import exceeds
from judgevet.tuning.goals import MEANINGS, percent
from judgevet.tuning.sample import Evidence


class CertificateCheck(Struct, frozen=True):
    """`tuned_on` says that the records include rows that the policy was tuned on, which flatter it."""

    certificate: Certificate
    shares: dict[Bound, Share]
    p_values: dict[Bound, float]
    tuned_on: bool

    @property
    def rejected(self) -> bool:
        """The bounds share the certificate's own risk of a false alarm."""
        return min(self.p_values.values()) <= (1 - self.certificate.confidence) / len(self.p_values)

    def __bool__(self) -> bool:
        return not self.rejected

    def to_json(self) -> dict[str, Any]:
        bounds = {
            name: {"bound": self.certificate.bounds[name], "p_value": self.p_values[name], **share.to_json()}
            for name, share in self.shares.items()
        }
        return {"rejected": self.rejected, "tuned_on_this_data": self.tuned_on, "bounds": bounds}

    def sentences(self) -> list[str]:
        verdict = "reject the certificate; tune again" if self.rejected else "do not reject the certificate"
        words = [f"These labels {verdict}."]
        for name, share in self.shares.items():
            bound = percent(self.certificate.bounds[name])
            facts = f"the bound is {bound}, p = {self.p_values[name]:.2g}"
            words.append(f"{share.count:,}/{share.total:,} {MEANINGS[name]} ({facts}).")
        if self.tuned_on:
            words.append("This is, or includes, the data that the policy was tuned on, so it is no fresh evidence.")
        return words


def check_certificate(
    records: AnyRecords, policy: AnyPolicy, *, questions: AnyQuestions | None = None, assume_random: bool = False
) -> CertificateCheck:
    """Test each certified bound with an exact one-sided binomial test."""
    saved = as_records(records, questions)
    validated = validate_policy(policy, saved.questions)
    certificate = validated.policy.certificate
    if certificate is None:
        raise PolicyDefinitionError("the policy has no certificate to check; judgevet tune writes one")
    evidence, scores = Evidence(), Scores()
    scores.standings.update(result.standing for result in evidence.usable(replay_rows(saved, validated)))
    evidence.require_sound(assume_random)
    shares: dict[Bound, Share] = {name: getattr(scores, name) for name in certificate.bounds}
    p_values = {name: exceeds(share.count, share.total, certificate.bounds[name]) for name, share in shares.items()}
    return CertificateCheck(certificate, shares, p_values, evidence.includes_any(certificate.fingerprints.witnesses))
