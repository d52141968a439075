"""The cache that holds the pretrained models ready to run.

A model's folder appears by one rename, once it is complete. So a folder that exists needs no check and no network.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from judgevet.errors import ProviderUnavailableError
from judgevet.local.engine.models import CACHE_VARIABLE, Pretrained
from judgevet.providers.environment import setting

# Raise this when the graphs change, so that caches are built again.
_GRAPH_VERSION = 4


def models_folder() -> Path:
    return Path(setting(CACHE_VARIABLE) or user_cache_path("judgevet")).expanduser() / "models"


def cached_folder(model: Pretrained) -> Path:
    """Where the model is, or will be after its first use."""
    return models_folder() / f"{model.role}-{model.checksum}-v{_GRAPH_VERSION}"


@contextmanager
def writing_to_cache() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ProviderUnavailableError(
            f"local model: cannot write to the cache {models_folder().parent}: {error.strerror or error}. "
            f"Set {CACHE_VARIABLE} to a writable folder with room for the models."
        ) from error


@contextmanager
def loading(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Neither tokenizers nor ONNX Runtime has a base class for its errors.
        raise ProviderUnavailableError(
            f"local model: the cached copy in {folder} cannot be loaded. Delete that folder to build it again."
        ) from error
