"""Putting a trained model into its folder, and keeping the one that was there."""

import os
import shutil
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from judgevet.errors import InputError, JudgevetError, writing
from judgevet.files import META_SUFFIX, SPARE_SUFFIX
from judgevet.local.trained.manifest import MANIFEST_FILE, read_manifest
from judgevet.records.format import read_meta, write_meta

HOLDOUT_FILE = "holdout.jsonl"
EARLIER_FOLDER = "earlier"
_HOLDOUT_FILES = (HOLDOUT_FILE, HOLDOUT_FILE + META_SUFFIX, HOLDOUT_FILE + SPARE_SUFFIX)


def require_replaceable(folder: Path) -> None:
    with writing("`output`"):
        taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
    if taken:
        try:
            read_manifest(folder)
        except JudgevetError:
            raise InputError(
                "`output` holds something that is not a trained model; give a new or empty folder"
            ) from None


def publish(draft: Path, folder: Path) -> Path | None:
    """Returns where in the folder its earlier model now is, if it had one.

    A new folder appears whole. In one that exists, replacing model.json is the switch, and other files stay.
    """
    new_files = _files_of(draft)
    if not folder.exists():
        for path in draft.glob(".*"):
            path.unlink()
        draft.rename(folder)
        return None
    old_files = _files_of(folder) if (folder / MANIFEST_FILE).exists() else []
    earlier = _copy_aside(folder, old_files, draft.with_name(EARLIER_FOLDER)) if old_files else None
    for name in new_files:
        (draft / name).replace(folder / name)
    for name in set(old_files).difference(new_files):
        (folder / name).unlink()
    return earlier


def _files_of(folder: Path) -> list[str]:
    """The arrays come before the manifest that names them."""
    names = (read_manifest(folder).arrays_file, MANIFEST_FILE, *_HOLDOUT_FILES)
    return [name for name in names if os.path.exists(folder / name)]


def _copy_aside(folder: Path, names: list[str], scratch: Path) -> Path:
    """A certificate names its model by id, so the copy is called that."""
    scratch.mkdir()
    for name in names:
        shutil.copy2(folder / name, scratch / name)
        if name != MANIFEST_FILE:
            (scratch / name).chmod(0o600)
    model = read_manifest(folder).id
    places = (Path(EARLIER_FOLDER, model if number == 1 else f"{model}-{number}") for number in count(1))
    place = next(place for place in places if not (folder / place).exists())
    (folder / EARLIER_FOLDER).mkdir(exist_ok=True)
    if (meta := read_meta(scratch / HOLDOUT_FILE)) is not None:  # so that tune points to the model where it is now
        opened_with = {**meta.opened_with, "model": os.path.join(meta.opened_with.get("model", folder), place)}
        write_meta(scratch / HOLDOUT_FILE, replace(meta, opened_with=opened_with, gate_options=[]))
    scratch.rename(folder / place)
    return place
