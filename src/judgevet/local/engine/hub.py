"""A model's published files: in a folder, in the user's Hugging Face cache, or downloaded from the hub."""

import hashlib
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants as hub_constants
from huggingface_hub import errors as hub_errors
from huggingface_hub.utils import logging as hub_logging
from tqdm import tqdm  # type: ignore[import-untyped]

from judgevet.errors import ConfigurationError, ProviderUnavailableError
from judgevet.local.engine.models import CACHE_VARIABLE, CONFIG_FILE, File, Pretrained
from judgevet.providers.environment import setting

# Some set this to years, to mean no limit. The hub's HTTP client overflows on more than 24 days.
hub_constants.HF_HUB_ETAG_TIMEOUT = min(hub_constants.HF_HUB_ETAG_TIMEOUT, 86_400)


class _TerminalBar(tqdm):  # type: ignore[misc]
    def __init__(self, *args: object, **options: object) -> None:
        super().__init__(*args, **{**options, "disable": not sys.stderr.isatty(), "leave": False})


def checked_copy(model: Pretrained, file: File, scratch: Path) -> Path:
    if model.revision is None:
        path = Path(model.source, file.name)
        if not path.is_file() or digest(path) != file.sha256:
            raise ProviderUnavailableError(
                f"local model: {path} is missing or has changed. Restore it, or if its folder has moved, correct the "
                "encoder's source in model.json."
            )
        return path
    cached = _cached(model.source, model.revision, file.name)
    if cached and digest(cached) == file.sha256:
        return cached
    downloaded = _download(model.source, model.revision, file.name, scratch)
    if downloaded and digest(downloaded) == file.sha256:
        return downloaded
    (scratch / file.name).unlink(missing_ok=True)
    raise ProviderUnavailableError(
        f"local model: the download of {model.source}/{file.name} does not match its checksum. "
        "Try again, and check any proxy or HF_ENDPOINT mirror."
    )


def published(repository: str, revision: str, name: str, scratch: Path) -> Path | None:
    """None if the model has no such file."""
    return _cached(repository, revision, name) or _download(repository, revision, name, scratch)


def commit_of(repository: str, revision: str | None) -> str:
    with _talking_to_hub(repository):
        try:
            commit = _look_up(repository, revision, CONFIG_FILE).commit_hash
        except hub_errors.HfHubHTTPError as error:
            if error.response.status_code not in (401, 403, 404):
                raise
            commit = None
    if commit is None:
        raise ConfigurationError(
            "it is no folder here, and the hub has no such model or revision. A private one needs HF_TOKEN"
        )
    return commit


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _cached(repository: str, revision: str, name: str) -> Path | None:
    path = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision)
    return Path(path) if isinstance(path, str) else None


def _download(repository: str, revision: str, name: str, scratch: Path) -> Path | None:
    # The hub's transfer agent keeps files under the home folder, which may be read-only.
    os.environ.setdefault("HF_XET_CACHE", str(scratch.parent / "xet"))
    with _talking_to_hub(repository):
        try:
            # With no network this fails at once, where the download would go on retrying for half a minute.
            _look_up(repository, revision, name)
        except hub_errors.HfHubHTTPError as error:
            if error.response.status_code != 404:
                raise
            return None
        return Path(
            huggingface_hub.hf_hub_download(
                repository, name, revision=revision, local_dir=scratch, token=_token(), tqdm_class=_TerminalBar
            )
        )


def _look_up(repository: str, revision: str | None, name: str) -> huggingface_hub.HfFileMetadata:
    url = huggingface_hub.hf_hub_url(repository, name, revision=revision)
    return huggingface_hub.get_hf_file_metadata(url, token=_token(), timeout=hub_constants.HF_HUB_ETAG_TIMEOUT)


def _token() -> str | bool:
    """Only a private model or mirror needs one, so a stored login is not sent."""
    return setting("HF_TOKEN") or False


@contextmanager
def _talking_to_hub(repository: str) -> Iterator[None]:
    verbosity = hub_logging.get_verbosity()
    hub_logging.set_verbosity(logging.CRITICAL)
    try:
        yield
    except Exception as error:
        # The hub's errors share no base class. One with an errno, unlike its own, comes from the disk.
        if isinstance(error, OSError) and error.errno and not isinstance(error, hub_errors.LocalEntryNotFoundError):
            raise
        raise ProviderUnavailableError(
            f"local model: cannot download {repository} ({type(error).__name__}). Its first use needs "
            f"huggingface.co: check the network and try again, or set {CACHE_VARIABLE} to a copy of a filled cache."
        ) from error
    finally:
        hub_logging.set_verbosity(verbosity)
