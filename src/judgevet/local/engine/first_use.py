"""Fetch a pretrained model and build its graph. One that the user names is first pinned to its files' checksums."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import huggingface_hub
from filelock import FileLock

from judgevet.errors import ConfigurationError
from judgevet.local.engine import hub
from judgevet.local.engine.building import build
from judgevet.local.engine.configs import read_config, read_pooling
from judgevet.local.engine.models import CHECKPOINT_FILE, CONFIG_FILE, TOKENIZER_FILE, File, Pretrained, Role
from judgevet.local.engine.store import cached_folder

_CARD_FILE = "README.md"
_WITHOUT = {
    CONFIG_FILE: "",
    TOKENIZER_FILE: "; load it in transformers and save it again, which writes one",
    CHECKPOINT_FILE: "; judgevet reads weights from that one file, and never from a pickle",
}


def install(model: Pretrained) -> None:
    folder = cached_folder(model)
    with _scratch_for(folder) as scratch:
        if not folder.is_dir():
            _announce(model.source)
            _build(model, {file.name: hub.checked_copy(model, file, scratch) for file in model.files}, scratch)


def install_named(role: Role, source: str, revision: str | None, pin: Path) -> Pretrained:
    """`source` is a folder or a repository. The weights come last, so a model that cannot be run is refused early."""
    _announce(source)
    commit = None if os.path.isabs(source) else hub.commit_of(source, revision)
    files: dict[str, Path] = {}
    with _scratch_for(pin) as scratch:

        def fetch(name: str) -> Path | None:
            if commit is not None:
                return hub.published(source, commit, name, scratch)
            return Path(source, name) if os.path.isfile(Path(source, name)) else None

        def find(name: str) -> Path | None:
            if path := fetch(name):
                files[name] = path
            return path

        def require(name: str) -> Path:
            if (path := find(name)) is None:
                raise ConfigurationError(f"it has no {name}{_WITHOUT[name]}")
            return path

        config = read_config(require(CONFIG_FILE))
        if role == "entailment":
            config.entailment_label()
        elif any(label.lower().startswith("entail") for label in config.id2label.values()) and not find("modules.json"):
            raise ConfigurationError("it is an entailment model, which answers as `model`; give an embedding model")
        else:
            read_pooling(find)
        require(TOKENIZER_FILE)
        require(CHECKPOINT_FILE)
        checksums = tuple(File(name, hub.digest(path)) for name, path in sorted(files.items()))
        model = Pretrained(role, source, commit, checksums, _languages(fetch(_CARD_FILE)))
        with FileLock(cached_folder(model).with_suffix(".lock")):
            if not cached_folder(model).is_dir():
                _build(model, files, scratch)
    return model


def _languages(card: Path | None) -> tuple[str, ...]:
    """Those that the model's card names. One that names none is taken to read English."""
    named = None
    with suppress(Exception):  # a card is free text, and YAML's errors are not ours to import
        named = (huggingface_hub.metadata_load(card) or {}).get("language") if card else None
    # YAML reads Norwegian's code as false.
    codes = ["no" if code is False else str(code) for code in (named if isinstance(named, list) else [named or "en"])]
    return tuple(dict.fromkeys(code.partition("-")[0].lower() for code in codes if code != "multilingual"))


def _announce(source: str) -> None:
    if sys.stderr.isatty():
        print(f"Preparing {source}; this happens once.", file=sys.stderr)


@contextmanager
def _scratch_for(place: Path) -> Iterator[Path]:
    """The lock makes the name ours. What an interrupted run downloaded stays, for the next one to check and use."""
    scratch = place.with_suffix(".partial")
    place.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(place.with_suffix(".lock")):
        try:
            yield scratch
        except ConfigurationError:
            shutil.rmtree(scratch, ignore_errors=True)
            raise
        shutil.rmtree(scratch, ignore_errors=True)


def _build(model: Pretrained, files: Mapping[str, Path], scratch: Path) -> None:
    built = scratch / "built"
    built.mkdir(parents=True, exist_ok=True)
    build(model.role, files, built)
    for path in built.iterdir():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    built.rename(cached_folder(model))
