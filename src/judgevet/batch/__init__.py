"""Rows in, records out; and any policy replayed on those records.

This package runs a batch. It is also where users find what a batch takes and gives, from `datasets` and `records`.
"""

from judgevet.batch.api import async_run_batch, run_batch
from judgevet.batch.plan import Plan, plan_batch
from judgevet.datasets.checking import checked_rows
from judgevet.datasets.rows import Row
from judgevet.datasets.sources import read_files, read_rows
from judgevet.records.exports import Export
from judgevet.records.format import Records
from judgevet.records.frames import to_frame
from judgevet.records.replaying import async_replay, replay, replay_rows
from judgevet.records.scoring import RowResult
from judgevet.records.summary import Summary

__all__ = [
    "Export",
    "Plan",
    "Records",
    "Row",
    "RowResult",
    "Summary",
    "async_replay",
    "async_run_batch",
    "checked_rows",
    "plan_batch",
    "read_files",
    "read_rows",
    "replay",
    "replay_rows",
    "run_batch",
    "to_frame",
]
