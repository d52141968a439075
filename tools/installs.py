"""Install outside the checkout, and see each extra do its main job, or name the extra that is missing.

With --wheel-only: the base wheel on this Python. Otherwise each extra alone: from the wheel with the newest and the
lowest allowed dependencies, from a git URL, and on the newest Python. Either way, all the extras must resolve beside
the newest releases of the packages that users install with them.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from itertools import chain, product
from pathlib import Path

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
FAKE = "--provider judgevet.testing:FakeSystemOnePort"
ASK = "--questions-file examples/questions.json"
BATCH = f"judgevet batch examples/tickets.csv {ASK} {FAKE} --output records.jsonl"
HELLO = (
    '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},'
    '"clientInfo":{"name":"check","version":"1"}}}'
)
NEED_ONNX = ("local", "train", "label")  # ONNX Runtime has no build for Python 3.15 yet
NEIGHBOURS = ("transformers", "sentence-transformers", "langchain-mcp-adapters")
# This holds the MCP SDK to its older major version, which the tests do not run on.
LANGCHAIN_AGENT = f"""
import asyncio
from langchain_mcp_adapters.client import MultiServerMCPClient
async def main():
    server = dict(transport="stdio", command="judgevet-mcp", args="{FAKE}".split())
    tools = await MultiServerMCPClient(dict(gate=server)).get_tools()
    assert "input_tokens" in str(await tools[0].ainvoke(dict(state="text", instruction="Well?")))
asyncio.run(main())
"""
SUITE = """import pytest
from judgevet.testing import FakeSystemOnePort, conformance
class TestFake(conformance.BaseProviderConformance):
    @pytest.fixture
    def provider_port(self): return FakeSystemOnePort()
"""
LOCAL_CLUSTER = (
    "from distributed import LocalCluster; import subprocess, sys;"
    "cluster = LocalCluster(processes=False, protocol='tcp://', host='127.0.0.1', dashboard_address=None);"
    "sys.exit(subprocess.call([*sys.argv[1:], '--scheduler', cluster.scheduler_address]))"
)
WRITE_TABLES = (
    "import openpyxl, pyarrow.csv, pyarrow.parquet;"
    "pyarrow.parquet.write_table(pyarrow.csv.read_csv('examples/tickets.csv'), 'in.parquet');"
    "book = openpyxl.Workbook(); book.active.append(['text']); book.active.append(['Hello']); book.save('in.xlsx')"
)
# For each extra: a script that does its main job, and a command that has to ask for it when it is absent.
JOBS = {
    "": (
        f"judgevet --help && judgevet text {ASK} {FAKE} && {BATCH} && judgevet text {ASK} --dry-run &&"
        " { judgevet replay records.jsonl --policy examples/policy.json --export out.csv; [ $? = 3 ]; } &&"
        " python -c \"from importlib.resources import files; d = files('judgevet');"
        " [(d / n).read_text() for n in ('py.typed', 'schemas/policy.schema.json', 'tuning/report.html')]\"",
        None,
    ),
    "local": (
        job := f"judgevet --state-file examples/ticket.txt {ASK} --policy examples/policy.json --provider local",
        job,
    ),
    "images": (
        "python examples/parts/draw.py photos 3 && "
        f"judgevet batch photos {ASK} --provider judgevet.testing:FakeMediaSystemOnePort",
        f"printf '\\xff\\xd8\\xff' > a.jpg; judgevet --image a.jpg {ASK} --dry-run",
    ),
    "train": (job := f"judgevet train examples/tickets.csv {ASK} --output model --fast", job),
    "tune": (
        job := f"{BATCH} && judgevet tune records.jsonl --policy examples/routing.json --max-error 0.99"
        " --output tuned.json --report report.html",
        job,
    ),
    "label": (
        job := f"judgevet label examples/tickets.csv {ASK} --policy examples/routing.json --max-error 0.3 "
        "--output gate --next 5 --export next.csv",
        job,
    ),
    "tables": (
        f'python -c "{WRITE_TABLES}" && judgevet batch in.parquet in.xlsx {ASK} {FAKE} --output tables.jsonl',
        f"judgevet batch in.parquet {ASK} --dry-run",
    ),
    "serve": (
        f"timeout 20 judgevet serve --port 0 {FAKE} 2> log & until grep -q . log; do sleep 0.1; done;"
        f" judgevet text {ASK} --base-url $(grep -o 'http.*' log) && kill %1",
        f"judgevet serve {FAKE}",
    ),
    "mcp": (f"(echo '{HELLO}'; sleep 5) | judgevet-mcp {FAKE} | grep serverInfo", f"judgevet-mcp {FAKE}"),
    "cluster": (f'python -c "{LOCAL_CLUSTER}" {BATCH}', f"{BATCH} --scheduler tcp://127.0.0.1:1"),
    "conformance": (f"echo '{SUITE}' > test_it.py && python -m pytest test_it.py", None),
}


def uv(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


def requirements(extra: str) -> list[str]:
    listed = PROJECT["optional-dependencies"].get(extra, [])
    own = [name for entry in listed if entry.startswith("judgevet[") for name in entry[9:-1].split(",")]
    return [*(entry for entry in listed if not entry.startswith("judgevet[")), *chain(*map(requirements, own))]


def check(source: str, python: str, extra: str, lowest: bool) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "examples", Path(folder, "examples"))
        uv("venv", "--python", python, f"{folder}/env")
        # uv takes the lowest version only of what it is asked for directly.
        floors = ["--resolution=lowest-direct", *PROJECT["dependencies"], *requirements(extra)] if lowest else []
        uv(
            "pip",
            "install",
            "--python",
            f"{folder}/env",
            f"judgevet{f'[{extra}]' if extra else ''} @ {source}",
            *floors,
        )
        environment = {**os.environ, "PATH": f"{folder}/env/bin:/usr/bin:/bin", "PYTHONPATH": ""}

        def run(script: str) -> subprocess.CompletedProcess[str]:
            return subprocess.run(
                ["bash", "-c", script], cwd=folder, env=environment, input="", capture_output=True, text=True
            )

        done = run(JOBS[extra][0])
        faults = [done.stdout + done.stderr] if done.returncode else []
        for absent, (_, command) in JOBS.items():
            if command and not extra:
                done = run(command)
                if done.returncode != 1 or done.stderr.count("\n") != 1 or f"'{absent}' extra" not in done.stderr:
                    faults.append(f"without {absent}: {done.stderr}")
                if python == "3.15" and absent in NEED_ONNX and "Python 3.14" not in done.stderr:
                    faults.append(f"{absent} does not name the Python that it needs: {done.stderr}")
    title = f"{extra or 'base'} from {source.partition(':')[0]} on {python}, {'lowest' if lowest else 'newest'}"
    print("FAILED" if faults else "ok", title, *faults, flush=True)
    return not faults


def resolve(*wanted: str) -> subprocess.CompletedProcess[str]:
    """The versions that would be installed. It reads only the packages' metadata."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--no-header", "--no-annotate"]
    return subprocess.run(command, input="\n".join(wanted), capture_output=True, text=True)


def newest(package: str) -> str:
    [pinned] = re.findall(rf"^{package}==\S+", resolve(package).stdout, re.MULTILINE)
    return pinned


def resolves_beside_neighbours(source: str) -> bool:
    pinned = [newest(package) for package in NEIGHBOURS]  # or the resolver would settle for a release that is years old
    done = resolve(f"judgevet[all] @ {source}", *pinned)
    faults = [done.stderr] if done.returncode else []
    print("FAILED" if faults else "ok", "all beside", *pinned, *faults, flush=True)
    return not faults


def serves_langchain(source: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        uv("venv", "--python", sys.executable, folder)
        uv("pip", "install", "--python", folder, f"judgevet[mcp] @ {source}", "langchain-mcp-adapters")
        environment = {**os.environ, "PATH": f"{folder}/bin", "PYTHONPATH": ""}
        done = subprocess.run([f"{folder}/bin/python", "-c", LANGCHAIN_AGENT], cwd=folder, env=environment, timeout=120)
    print("FAILED" if done.returncode else "ok", "mcp as a LangChain tool", flush=True)
    return not done.returncode


def main() -> None:
    with tempfile.TemporaryDirectory() as dist:
        uv("build", "--out-dir", dist, ROOT)
        wheel = next(Path(dist).glob("*.whl")).as_uri()
        cases = [(wheel, sys.executable, "", False)]
        if "--wheel-only" not in sys.argv:
            cases = [*product([wheel], ["3.14"], JOBS, (False, True))]
            cases += product([f"git+{ROOT.as_uri()}"], ["3.14"], JOBS, [False])
            cases += product([wheel], ["3.15"], [extra for extra in JOBS if extra not in NEED_ONNX], [False])
        results = [check(*case) for case in cases]
        results += [resolves_beside_neighbours(wheel), serves_langchain(wheel)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
