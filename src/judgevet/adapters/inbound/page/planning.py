"""The planner as a process of its own, so that training never holds up the page. It ends when its parent does."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from judgevet.errors import declared
from judgevet.labelling.session import STORE_FILE
from judgevet.labelling.store import Store

_QUEUE = 40
# It plans again after so many answers. In a check the figures then move for no one row, which could lead the person.
_TEACH_EVERY, _CHECK_EVERY = 10, 20
_POLL_SECONDS = 0.1


@contextmanager
def planning(work: Path, output: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-P", "-m", __name__, str(work), str(output)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def _plan(work: Path, output: Path) -> None:
    store = Store(work / STORE_FILE)
    store.put("failure", None)
    store.put("activity", "Loading the model")
    try:
        from judgevet.labelling.planner import Planner

        planner = Planner(store, work, output, lambda step: store.put("activity", step))
        planned_at, subject = 0, None
        while True:
            now = store.get("goal", dict), store.get("wording", str)
            unseen, every = (
                store.changes - planned_at,
                _TEACH_EVERY if store.get("round", dict) is None else _CHECK_EVERY,
            )
            if (
                now != subject
                or store.get("wish", str) is not None
                or unseen >= every
                or (unseen and not store.queue(1))
            ):
                planned_at, subject = store.changes, now
                planner.step(_QUEUE)
                store.put("activity", None)
            time.sleep(_POLL_SECONDS)
    except Exception as error:
        store.put("activity", None)
        store.put("failure", str(declared(error)))


def _end_with_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(10)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _plan(*map(Path, sys.argv[1:]))
