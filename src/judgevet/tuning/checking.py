"""Whether newly labelled records contradict a certificate."""

from typing import Any

import numpy as np
from msgspec import Struct, to_builtins

from judgevet import notebook
from judgevet.errors import PolicyDefinitionError
from judgevet.policy import Certificate, validate_policy
from judgevet.policy.certificate import Bound
from judgevet.questions import AnyQuestions
from judgevet.records.replaying import AnyPolicy, AnyRecords, as_records, replay_rows
from judgevet.records.summary import Scores, Share
from judgevet.tuning.evalues import e_value_above
from judgevet.tuning.goals import MEANINGS, percent
from judgevet.tuning.sample import Repeats, Sample


class CertificateCheck(Struct, frozen=True):
    """`tuned_on` says that the records include rows that the policy was tuned on, which flatter it.

    The p-values stay valid however often the same records are checked as they grow.
    """

    certificate: Certificate
    shares: dict[Bound, Share]
    p_values: dict[Bound, float]
    tuned_on: bool
    repeats: Repeats

    @property
    def rejected(self) -> bool:
        """The bounds share the certificate's own risk of a false alarm."""
        return min(self.p_values.values()) <= (1 - self.certificate.confidence) / len(self.p_values)

    def __bool__(self) -> bool:
        return not self.rejected

    def _repr_html_(self) -> str:
        title = "Certificate rejected" if self.rejected else "Certificate not rejected"
        return notebook.result_html(title, notebook.paragraphs(self.sentences()))

    def to_json(self) -> dict[str, Any]:
        bounds = {
            name: {"bound": self.certificate.bounds[name], "p_value": self.p_values[name], **share.to_json()}
            for name, share in self.shares.items()
        }
        verdict = {"rejected": self.rejected, "tuned_on_this_data": self.tuned_on}
        return {**verdict, "bounds": bounds, "repeats": to_builtins(self.repeats)}

    def sentences(self) -> list[str]:
        verdict = "reject the certificate; tune again" if self.rejected else "do not reject the certificate"
        words = [f"These labels {verdict}."]
        for name, share in self.shares.items():
            bound = percent(self.certificate.bounds[name])
            facts = f"the bound is {bound}, p = {self.p_values[name]:.2g}"
            words.append(f"{share.count:,}/{share.total:,} {MEANINGS[name]} ({facts}).")
        if self.tuned_on:
            words.append("This is, or includes, the data that the policy was tuned on, so it is no fresh test.")
        return [*words, *self.repeats.sentences()]


def check_certificate(
    records: AnyRecords, policy: AnyPolicy, *, questions: AnyQuestions | None = None, assume_random: bool = False
) -> CertificateCheck:
    """Test whether labelled `records` show that a bound of the certified `policy` is broken.

    `questions` are needed only for records that do not come with theirs. `assume_random` declares the labelled rows a
    random sample, as it does for `tune`.
    """
    saved = as_records(records, questions)
    validated = validate_policy(policy, saved.questions)
    certificate = validated.policy.certificate
    if certificate is None:
        raise PolicyDefinitionError("the policy has no certificate to check; tune writes one")
    sample = Sample(assume_random)
    cells = [result.cell for result in replay_rows(saved, validated) if sample.add(result)]
    sample.require_sound()
    by_row, by_state = Scores(), Scores()
    by_row.confusion.update(cells)
    for cell, weight in zip(cells, sample.weights[1], strict=True):
        by_state.confusion[cell] += weight
    shares: dict[Bound, Share] = {name: getattr(by_row, name) for name in certificate.bounds}
    p_values = {
        name: p_value_above([shares[name], getattr(by_state, name)], bound)
        for name, bound in certificate.bounds.items()
    }
    tuned_on = sample.includes_any(certificate.fingerprints.lowest_states)
    return CertificateCheck(certificate, shares, p_values, tuned_on, sample.repeats)


def p_value_above(shares: list[Share], bound: float) -> float:
    """Against the claim that the bound holds under each of these ways to count."""
    e_values = [e_value_above(share.count, share.total, bound) for share in shares]
    return 1 / max(1.0, float(np.mean(e_values)))
