import json
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from distributed import Client

from tests.support import (
    free_port,
    image_bytes,
    is_listening,
    judgevet,
    noul_from_state,
    read_lines,
    reply,
    running,
    wait_until,
    write_lines,
)

BATCH = ("batch", "in.jsonl", "--questions-file", "q.json", "--policy", "p.json", "--json")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def test_a_cluster_that_loses_a_worker_writes_the_same_records_and_resumes(service):
    Path("a.png").write_bytes(image_bytes())
    write_lines("pictures.jsonl", [{"images": ["a.png"]}])
    write_lines("in.jsonl", [{"state": f"ticket {number} 0.{number % 10}"} for number in range(300)])
    service.default = lambda request: time.sleep(0.05) or noul_from_state(request)
    port = free_port()
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )
    on_cluster = (*BATCH, "--output", "cluster.jsonl", "--scheduler", address, "--concurrency", 16)
    with ExitStack() as stack:
        stack.enter_context(running("dask", "scheduler", "--port", port, *local, **QUIET))
        wait_until(lambda: is_listening(port))
        worker = ("dask", "worker", address, "--no-nanny", "--nthreads", 1, *local)
        workers = [stack.enter_context(running(*worker, **QUIET)) for _ in range(2)]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        run = stack.enter_context(running("judgevet", *on_cluster, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        wait_until(lambda: len(service.requests) > 60)
        workers[0].kill()
        output, errors = run.communicate(timeout=120)
        # Dask warns if the worker dies just as a result is being fetched from it.
        ours = [line for line in errors.splitlines() if b" - distributed.client - WARNING - " not in line]
        assert (run.returncode, ours, json.loads(output)["pass"]) == (3, [], 60)
        assert 300 <= len(service.requests) <= 316
        assert json.loads(judgevet(*on_cluster).stdout)["asked"] == 0
        service.script = [reply()]
        assert (
            judgevet("batch", "pictures.jsonl", *BATCH[2:], "--output=p.jsonl", "--scheduler", address).returncode == 0
        )
        assert len(service.requests[-1].json["assets"]) == 1
    judgevet(*BATCH, "--output", "alone.jsonl")
    assert read_lines("cluster.jsonl") == read_lines("alone.jsonl")
