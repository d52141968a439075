"""Rows in, records out; and any policy replayed on those records."""

from judgevet.batch.exports import Export
from judgevet.batch.records import Records
from judgevet.batch.replaying import async_replay, replay, replay_rows
from judgevet.batch.rows import Row, checked_rows
from judgevet.batch.run import Plan, async_run_batch, plan_batch, run_batch
from judgevet.batch.scoring import RowResult
from judgevet.batch.sources import read_files, read_rows
from judgevet.batch.summary import Summary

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
]
