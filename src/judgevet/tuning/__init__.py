"""Thresholds chosen from labelled records, with an error bound that holds."""

from judgevet.errors import needs_extra

with needs_extra("tune"):
    from judgevet.tuning.cascades import CascadeTuning, tune_cascade
    from judgevet.tuning.checking import CertificateCheck, check_certificate
    from judgevet.tuning.goals import Costs, Shortfall, Targets
    from judgevet.tuning.monitor_report import write_monitor_report
    from judgevet.tuning.monitoring import Monitoring, monitor
    from judgevet.tuning.report import REPORT, write_report
    from judgevet.tuning.result import Tuning
    from judgevet.tuning.tuner import tune

__all__ = [
    "REPORT",
    "CascadeTuning",
    "CertificateCheck",
    "Costs",
    "Monitoring",
    "Shortfall",
    "Targets",
    "Tuning",
    "check_certificate",
    "monitor",
    "tune",
    "tune_cascade",
    "write_monitor_report",
    "write_report",
]
