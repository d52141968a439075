"""Thresholds chosen from labelled records, with an error bound that holds."""

from judgevet.errors import needs_extra

with needs_extra("tune"):
    from judgevet.tuning.checking import CertificateCheck, check_certificate
    from judgevet.tuning.goals import Costs, Shortfall, Targets
    from judgevet.tuning.report import REPORT, write_report
    from judgevet.tuning.result import Tuning
    from judgevet.tuning.tuner import tune

__all__ = [
    "REPORT",
    "CertificateCheck",
    "Costs",
    "Shortfall",
    "Targets",
    "Tuning",
    "check_certificate",
    "tune",
    "write_report",
]
