"""The gate that a server has in service, and taking up a folder's next version without dropping a request."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from judgevet.adapters.inbound.http.metrics import Metrics
from judgevet.errors import JudgevetError, declared
from judgevet.files import PathLike
from judgevet.gates.folder import GATE_FILE
from judgevet.gates.opened import OpenGate
from judgevet.judge import Judgment
from judgevet.photos import seen_by_all
from judgevet.state import State

_POLL_SECONDS = 0.5


class Serving:
    """`reopen` opens the `folder` as it is now. `tell` is given a line for the operator."""

    def __init__(self, folder: PathLike, reopen: Callable[[], OpenGate], tell: Callable[[str], None]) -> None:
        self.metrics = Metrics()
        self._file, self._reopen, self._tell = Path(folder, GATE_FILE), reopen, tell
        self._stamp = self._stamp_now()
        self.gate = reopen().loaded()
        self._in_flight: Counter[OpenGate] = Counter()

    async def judge(self, state: State, pictures: list[bytes]) -> Judgment:
        """A request stays with the version that it began on."""
        gate, start = self.gate, time.perf_counter()
        self._in_flight[gate] += 1
        try:
            evidence = seen_by_all(pictures, gate.cascade.questions) if pictures else None
            judgment = await gate.async_judge(state, evidence=evidence)
        except JudgevetError:
            self.metrics.count("error", "", 0, time.perf_counter() - start)
            raise
        finally:
            self._in_flight[gate] -= 1
        self.metrics.count(judgment.result or "", judgment.tier or "", judgment.cost or 0, time.perf_counter() - start)
        return judgment

    async def watch(self) -> None:
        """A version that cannot be opened is reported, and the one in service stays."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if (stamp := self._stamp_now()) != self._stamp:
                self._stamp = stamp
                try:
                    new = await asyncio.to_thread(lambda: self._reopen().loaded())
                except Exception as error:
                    self.metrics.reloads.labels("failed").inc()
                    self._tell(f"The gate's new version is not in service: {declared(error)}")
                    continue
                old, self.gate = self.gate, new
                self.metrics.reloads.labels("done").inc()
                self._tell(f"Version {new.cascade.version} of the gate is in service.")
                while self._in_flight[old]:
                    await asyncio.sleep(_POLL_SECONDS / 10)
                del self._in_flight[old]
                old.close()

    def _stamp_now(self) -> tuple[int, ...]:
        try:
            found = os.stat(self._file)
        except OSError:
            return ()
        return found.st_ino, found.st_mtime_ns, found.st_size
