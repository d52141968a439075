"""What the benchmarks share: options, tables, timed processes and loopback services."""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent
JUDGEVET = Path(sys.executable).with_name("judgevet")

# A child starts with its parent's peak memory as its own, so a small process has to start it and report.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data", type=lambda path: Path(path).resolve(), help="a folder of labelled tasks")
    options.add_argument("--peers", type=os.path.abspath, required=True, help="the Python that has the peers")
    options.add_argument("--quick", action="store_true", help="small sizes: checks that it runs, and proves nothing")
    return options


@contextmanager
def scratch_folder() -> Iterator[None]:
    """Also drops the user's own settings, so that nothing can reach a real service."""
    for name in [name for name in os.environ if name.startswith(("JEV_API__", "TYPESAFE_", "PYTHONDONTWRITE"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def save(path: str, value: object) -> str:
    Path(path).write_text(json.dumps(value))
    return path


def measure(*command: object, statuses: Sequence[int] = (0, 3, 4)) -> Run:
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *map(str, command)], capture_output=True, text=True, check=True
    )
    output, _, last = done.stdout.rstrip().rpartition("\n")
    status, seconds, megabytes = last.split()
    if int(status) not in statuses:
        raise RuntimeError(f"{command} exited {status}: {done.stderr}")
    return Run(float(seconds), float(megabytes), output)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def listening(port: int, *command: object) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            else:
                raise RuntimeError(f"{command} did not start")
            yield process
        finally:
            process.terminate()


@contextmanager
def instant_service(reply: Any) -> Iterator[dict[str, str]]:
    """nginx, giving one fixed reply. Yields its base URLs by scheme, and makes clients trust its certificate."""
    import trustme

    folder, plain, secure = Path(tempfile.mkdtemp(dir=".")).resolve(), free_port(), free_port()
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    # With the system's roots, so that every client pays for loading them, as it would in production.
    roots = Path("/etc/ssl/certs/ca-certificates.crt").read_bytes() + authority.cert_pem.bytes()
    (folder / "roots.pem").write_bytes(roots)
    os.environ |= {"SSL_CERT_FILE": str(folder / "roots.pem"), "TYPESAFE_API_KEY": "key"}
    temporary = " ".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    body = json.dumps(reply, separators=(",", ":"))
    pieces = " ".join(f"set $p{at} '{body[at : at + 3000]}';" for at in range(0, len(body), 3000))
    joined = "".join(f"$p{at}" for at in range(0, len(body), 3000))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; {temporary}"
        f"keepalive_requests 100000000; server {{ listen 127.0.0.1:{plain}; listen 127.0.0.1:{secure} ssl;"
        f"ssl_certificate {folder}/server.pem; ssl_certificate_key {folder}/server.pem;"
        f"location / {{ default_type application/json; {pieces} return 200 {joined}; }} }} }}"
    )
    with listening(plain, "nginx", "-e", "stderr", "-c", folder / "nginx.conf"):
        yield {"HTTP": f"http://127.0.0.1:{plain}", "HTTPS": f"https://127.0.0.1:{secure}"}


def resident_megabytes(pid: int, field: str = "VmRSS") -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024
