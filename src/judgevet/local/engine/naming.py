"""The pretrained model that a user means by a short name, a repository of the hub, or a folder.

The cache remembers what a name stood for at its first use. So later runs need no network, and a new upload to the hub
changes no answer. A folder is looked at again whenever one of its files changes.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from judgevet.documents import fingerprint
from judgevet.errors import ConfigurationError, needs_extra
from judgevet.local.engine.models import BUILT_IN, CONFIG_FILE, Pretrained, Role

_REPOSITORY = re.compile(r"(?P<source>(?P<owner>\w[\w-]*)/\w[\w.-]*)(?:@(?P<revision>[\w./-]+))?", re.ASCII)


def built_in(name: str, role: Role) -> Pretrained | None:
    for short, model in BUILT_IN[role].items():
        if name in (short, model.source, full_name(model)):
            return model
    return None


def full_name(model: Pretrained) -> str:
    """A name that means the same model on another machine, or in another working folder."""
    return f"{model.source}@{model.revision}" if model.revision else model.source


def is_pretrained(name: str) -> bool:
    """Whether the name is of a folder with a transformers config, or looks like a repository and not like a path."""
    repository = _REPOSITORY.fullmatch(name)
    return os.path.isfile(os.path.join(name, CONFIG_FILE)) or bool(
        repository and not os.path.isdir(repository["owner"])
    )


def pretrained(name: str, role: Role) -> Pretrained:
    if model := built_in(name, role):
        return model
    if not is_pretrained(name):
        raise ConfigurationError(
            f"it is no folder with a {CONFIG_FILE}. Give one, or OWNER/NAME on the hub, or {', '.join(BUILT_IN[role])}"
        )
    with needs_extra("local"):
        from judgevet.local.engine.store import models_folder, writing_to_cache
    repository = None if os.path.isdir(name) else _REPOSITORY.fullmatch(name)
    source, revision = repository.group("source", "revision") if repository else (os.path.abspath(name), None)
    pin = models_folder() / f"name-{fingerprint((role, source, revision, [] if repository else _stamps(source)))}.json"
    with suppress(OSError, msgspec.MsgspecError):
        return msgspec.json.decode(pin.read_bytes(), type=Pretrained)
    with needs_extra("local"):
        from judgevet.local.engine.first_use import install_named
    with writing_to_cache():
        model = install_named(role, source, revision, pin)
        pin.write_bytes(msgspec.json.encode(model))
    return model


def _stamps(folder: str) -> list[tuple[str, int, int, int]]:
    paths = sorted(path for pattern in ("*", "*/*.json") for path in Path(folder).glob(pattern) if path.is_file())
    return [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path in paths]
