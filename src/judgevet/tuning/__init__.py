"""Thresholds chosen from labelled records, with an error bound that holds."""

from judgevet.errors import needs_extra

with needs_extra("tune"):
    from judgevet.tuning.checking import CertificateCheck, check_certificate
    from judgevet.tuning.goals import Costs, Shortfall, Targets
    from judgevet.tuning.report import write_report
    from judgevet.tuning.tuner import Tuning, tune

__all__ = ["CertificateCheck", "Costs", "Shortfall", "Targets", "Tuning", "check_certificate", "tune", "write_report"]
