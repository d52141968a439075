"""The pretrained models, and the cache that holds them ready to run.

A model's folder appears by one rename, once it is complete. So a folder that exists needs no check and no network.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from judgevet.errors import ProviderUnavailableError, needs_extra
from judgevet.providers.environment import setting

GRAPH_FILE = "model.onnx"
PROBE_FILE = "probe.onnx"
WEIGHTS_FILE = "weights.bin"
TOKENIZER_FILE = "tokenizer.json"
CACHE_VARIABLE = "JUDGEVET_CACHE_DIR"
# Raise this when the graphs change, so that caches are built again.
_GRAPH_VERSION = 3


@dataclass(frozen=True)
class Pretrained:
    architecture: str
    repository: str
    revision: str
    weights_sha256: str
    tokenizer_sha256: str
    start: int
    separator: int
    unknown: int


ENTAILMENT = Pretrained(
    "deberta",
    "MoritzLaurer/deberta-v3-base-zeroshot-v2.0",
    "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8",
    "6e8f2af78c828dcbd5243aac40fb87430376f0b8a9c288f4993df3ea3558d557",
    "05402ffae6dd382a8491b1d29bfc139bec5d332662e86a026f433ce54c25c202",
    start=1,
    separator=2,
    unknown=3,
)
MINILM = Pretrained(
    "minilm",
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    start=101,
    separator=102,
    unknown=100,
)


def cached_folder(model: Pretrained) -> Path:
    """Where the model is, or will be after its first use."""
    return _cache() / "models" / f"{model.architecture}-{model.revision[:8]}-v{_GRAPH_VERSION}"


def model_folder(model: Pretrained) -> Path:
    """The model's folder in the cache, downloaded and built if this is its first use."""
    folder = cached_folder(model)
    try:
        if not folder.is_dir():
            with needs_extra("local"):
                from .first_use import install
            install(model, folder)
    except OSError as error:
        raise ProviderUnavailableError(
            f"local model: cannot write to the cache {_cache()}: {error.strerror or error}. "
            f"Set {CACHE_VARIABLE} to a writable folder with 1 GB free."
        ) from error
    return folder


@contextmanager
def loading(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Neither tokenizers nor ONNX Runtime has a base class for its errors.
        raise ProviderUnavailableError(
            f"local model: the cached copy in {folder} cannot be loaded. Delete that folder to build it again."
        ) from error


def _cache() -> Path:
    return Path(setting(CACHE_VARIABLE) or user_cache_path("judgevet")).expanduser()
