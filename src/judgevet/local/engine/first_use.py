"""Download a pretrained model and build its graph."""

import hashlib
import logging
import os
import shutil
import sys
from pathlib import Path

import huggingface_hub
from filelock import FileLock
from huggingface_hub.errors import LocalEntryNotFoundError
from huggingface_hub.utils import logging as hub_logging
from tqdm import tqdm  # type: ignore[import-untyped]

from judgevet.errors import ProviderUnavailableError
from judgevet.local.engine.architectures import build
from judgevet.local.engine.models import CACHE_VARIABLE, TOKENIZER_FILE, Pretrained
from judgevet.providers.environment import setting


class _TerminalBar(tqdm):  # type: ignore[misc]
    def __init__(self, *args: object, **options: object) -> None:
        super().__init__(*args, **{**options, "disable": not sys.stderr.isatty(), "leave": False})


def install(model: Pretrained, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if folder.is_dir():
            return
        if sys.stderr.isatty():
            print(f"Preparing {model.repository}; this happens once.", file=sys.stderr)
        # The lock makes this name ours, and a later run overwrites whatever an interrupted one left under it.
        scratch = folder.with_suffix(".partial")
        built = scratch / "built"
        built.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(_fetch(model, TOKENIZER_FILE, model.tokenizer_sha256, scratch), built / TOKENIZER_FILE)
        config = _fetch(model, "config.json", model.config_sha256, scratch)
        build(model.architecture, config, _fetch(model, "model.safetensors", model.weights_sha256, scratch), built)
        for path in built.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        built.rename(folder)
        shutil.rmtree(scratch)


def _fetch(model: Pretrained, name: str, sha256: str, scratch: Path) -> Path:
    """A checked copy of one of the model's files: the one in the user's Hugging Face cache, or a download."""
    cached = huggingface_hub.try_to_load_from_cache(model.repository, name, revision=model.revision)
    if isinstance(cached, str) and _digest(Path(cached)) == sha256:
        return Path(cached)
    path = _download(model, name, scratch)
    if _digest(path) != sha256:
        path.unlink()
        raise ProviderUnavailableError(
            f"local model: the download of {model.repository}/{name} does not match its checksum. "
            "Try again, and check any proxy or HF_ENDPOINT mirror."
        )
    return path


def _download(model: Pretrained, name: str, scratch: Path) -> Path:
    # The hub's transfer agent keeps files under the home folder, which may be read-only.
    os.environ.setdefault("HF_XET_CACHE", str(scratch.parent / "xet"))
    token = setting("HF_TOKEN") or False  # the models are public; only a private mirror needs one
    verbosity = hub_logging.get_verbosity()
    hub_logging.set_verbosity(logging.CRITICAL)
    try:
        # With no network this fails at once, where the download would go on retrying for half a minute.
        url = huggingface_hub.hf_hub_url(model.repository, name, revision=model.revision)
        huggingface_hub.get_hf_file_metadata(url, token=token)
        path = huggingface_hub.hf_hub_download(
            model.repository, name, revision=model.revision, local_dir=scratch, token=token, tqdm_class=_TerminalBar
        )
    except Exception as error:
        # The hub's errors share no base class. One with an errno, unlike its own, comes from the disk.
        if isinstance(error, OSError) and error.errno and not isinstance(error, LocalEntryNotFoundError):
            raise
        raise ProviderUnavailableError(
            f"local model: cannot download {model.repository} ({type(error).__name__}). Its first use needs "
            f"huggingface.co: check the network and try again, or set {CACHE_VARIABLE} to a copy of a filled cache."
        ) from error
    finally:
        hub_logging.set_verbosity(verbosity)
    return Path(path)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
