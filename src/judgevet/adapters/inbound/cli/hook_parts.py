"""pre-commit runs a hook several times when the files do not fit on one command line.

Each part would replace the results of the one before. So a part also takes the files of the parts before it, whose
answers are saved and are not asked for again, and the last part's results are those of the whole run.
"""

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from judgevet.documents import fingerprint
from judgevet.errors import writing


def is_a_part() -> bool:
    return os.environ.get("PRE_COMMIT") == "1"


def with_earlier_parts(files: list[str], result_file: str) -> tuple[list[str], str]:
    """All the files of this run so far, and a records file that lasts for the run. Both are kept in a hidden folder."""
    target = Path(result_file)
    folder = target.with_name(f".{target.name}.parts")
    listing = folder / f"{_run_id(files)}.json"
    with writing(result_file):
        if listing.exists():
            earlier = [file for file in json.loads(listing.read_bytes()) if os.path.lexists(file)]
            files = list(dict.fromkeys([*earlier, *files]))
        else:
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
            folder.mkdir(0o700)
            (folder / ".gitignore").write_text("*\n")
        listing.write_text(json.dumps(files))
    return files, str(folder / "records.jsonl")


def _run_id(files: list[str]) -> str:
    """The parts of one run have one parent process, and the same arguments but for their files."""
    parent = os.getppid() if os.name == "posix" else None  # on Windows, each part has a launcher of its own
    return fingerprint((parent, ascii(sys.argv[: len(sys.argv) - len(files)])))
