"""A gate folder: gate.toml, and the questions, policies and models that it names by relative paths.

A new version is written beside the old under other names, and replacing gate.toml is the switch. So a reader gets one
version whole, and the one before stays for a reader who is still loading it.
"""

import os
import re
import shutil
import tomllib
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from judgevet import limits
from judgevet.documents import TOO_DEEP, encode
from judgevet.errors import ConfigurationError, ErrorKind, JudgevetError, OutputError, located, writing
from judgevet.files import PathLike, read_text
from judgevet.gates.cascade import Cascade, Tier
from judgevet.gates.certificate import CascadeCertificate
from judgevet.identity import LOCAL_PROVIDER
from judgevet.judge import Gate
from judgevet.outputs import FileKind, replacing
from judgevet.policy_json import parse_policy
from judgevet.providers.registry import ProviderSettings
from judgevet.questions import Questions, parse_questions

FORMAT = 1
GATE_FILE = "gate.toml"
_MOST_DOTS = 200  # the time to read a dotted key grows with the square of its parts
_Rule = Literal["any", "all"]
_ANY_GATE_FILE = FileKind("a gate's settings", lambda path: True, private=False)


class TierSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A `model` that starts with "./" or "../" is a folder. `cost` is that of one row, in any one unit."""

    name: str | None = None
    provider: Annotated[str, Meta(min_length=1)]
    model: str | None = None
    base_url: str | None = None
    windows: _Rule | dict[str, _Rule] | None = None
    policy: str = "policy.json"
    cost: Annotated[float, Meta(ge=0, le=1e12)] | None = None


class GateSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`version` counts the times that judgevet has written the folder."""

    judgevet_gate: Annotated[int, Meta(ge=1)] = FORMAT
    version: Annotated[int, Meta(ge=0)] = 0
    questions: str = "questions.json"
    certificate: str | None = None
    report: str | None = None
    tiers: Annotated[list[TierSettings], Meta(min_length=1, max_length=limits.TIERS)] = msgspec.field(name="tier")


def usual_cost(provider: str) -> float:
    """Unless a tier says otherwise, cost counts the calls to other models than the local one."""
    return 0 if provider == LOCAL_PROVIDER else 1


def read_settings(folder: PathLike) -> GateSettings:
    with located(f"`gate`: {GATE_FILE}"):
        try:
            text = read_text(Path(folder, GATE_FILE), limits.MIB)
            if any(line.count(".") > _MOST_DOTS for line in text.split("\n")):
                raise ConfigurationError(f"a line has over {_MOST_DOTS} dots", kind=ErrorKind.TOO_DEEP)
            document = tomllib.loads(text)
            if isinstance(version := document.get("judgevet_gate"), int) and version > FORMAT:
                raise ConfigurationError("it was written by a later release; upgrade judgevet")
            return msgspec.convert(document, GateSettings)
        except RecursionError:
            raise ConfigurationError(f"it {TOO_DEEP}", kind=ErrorKind.TOO_DEEP) from None
        except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
            raise ConfigurationError(str(error)) from None


def read_questions(folder: PathLike, settings: GateSettings) -> Questions:
    with located("`gate`: its questions"):
        return parse_questions(read_text(Path(folder, settings.questions), limits.DEFINITION_BYTES))


def read_cascade(folder: PathLike) -> Cascade:
    settings = read_settings(folder)
    questions = read_questions(folder, settings)
    tiers = []
    for tier in settings.tiers:
        name = tier.name or tier.provider
        with located(f"`gate`: the policy of {name!r:.40}"):
            policy = parse_policy(read_text(Path(folder, tier.policy), limits.DEFINITION_BYTES), questions)
        model = (
            os.path.abspath(Path(folder, tier.model)) if tier.model and _is_folder(tier.model, folder) else tier.model
        )
        provider = ProviderSettings(tier.provider, model, tier.base_url, None, tier.windows)
        cost = usual_cost(tier.provider) if tier.cost is None else tier.cost
        tiers.append(Tier(name, Gate(questions, policy), provider, cost))
    with located("`gate`"):
        if len({tier.name for tier in tiers}) < len(tiers):
            raise ConfigurationError("two tiers have the same name; give each its own")
        if len(tiers) > 1 and any(tier.gate.policy and tier.gate.policy.is_certified for tier in tiers):
            raise ConfigurationError("one tier's certificate does not hold for a cascade; tune the tiers together")
        certificate = _certificate(Path(folder, settings.certificate)) if settings.certificate else None
        return Cascade(tiers, certificate, settings.version)


def _certificate(path: Path) -> CascadeCertificate:
    try:
        return msgspec.json.decode(read_text(path, limits.DEFINITION_BYTES), type=CascadeCertificate)
    except msgspec.MsgspecError:
        raise ConfigurationError("the certificate is not as tune wrote it; tune again") from None


def _is_folder(model: str, folder: PathLike) -> bool:
    return model.startswith(("./", "../")) or Path(folder, model).is_dir()


def require_place_for_gate(folder: PathLike) -> None:
    """An interrupted first version leaves the lock file, and files that the next one writes beside."""
    with writing("`output`"):
        is_free = not os.path.exists(folder) or (os.path.isdir(folder) and not os.listdir(folder))
    if not is_free and not Path(folder, ".lock").exists():
        try:
            read_settings(folder)
        except JudgevetError:
            raise OutputError("`output` holds something that is not a gate; give a new or empty folder") from None


def publish(folder: PathLike, settings: GateSettings, files: Mapping[str, Path]) -> GateSettings:
    """Make `settings` the folder's. `files` are the files and folders that they name, which are copied in."""
    from filelock import FileLock

    require_place_for_gate(folder)
    with writing("`output`"):
        Path(folder).mkdir(parents=True, exist_ok=True)
        with FileLock(Path(folder, ".lock")):
            earlier = read_settings(folder).version if Path(folder, GATE_FILE).exists() else 0
            version = next(
                number
                for number in count(earlier + 1)
                if not any(os.path.lexists(Path(folder, _numbered(name, number))) for name in files)
            )
            for name, source in files.items():
                _copy_to_disk(source, Path(folder, _numbered(name, version)))
            if Path(folder, GATE_FILE).exists():
                shutil.copyfile(Path(folder, GATE_FILE), Path(folder, f"gate-before-{version}.toml"))
            published = _renamed(settings, {name: _numbered(name, version) for name in files}, version)
            with replacing(Path(folder, GATE_FILE), _ANY_GATE_FILE) as file:
                file.write(_as_toml(published))
    return published


def _numbered(name: str, version: int) -> str:
    return name if version == 1 else re.sub(r"(\.\w+)?$", rf"-v{version}\1", name, count=1)


def _renamed(settings: GateSettings, names: Mapping[str, str], version: int) -> GateSettings:
    tiers = [
        replace(tier, policy=names[tier.policy], model=names.get(tier.model or "", tier.model))
        for tier in settings.tiers
    ]
    others = {name: names.get(getattr(settings, name)) for name in ("questions", "certificate", "report")}
    return replace(settings, version=version, tiers=tiers, **others)


def _copy_to_disk(source: Path, target: Path) -> None:
    if source.is_dir():
        target.mkdir()
        for each in source.iterdir():
            _copy_to_disk(each, target / each.name)
    else:
        with open(shutil.copy(source, target), "r+b") as file:
            os.fsync(file.fileno())


def _as_toml(settings: GateSettings) -> bytes:
    def lines(values: Mapping[str, object]) -> list[bytes]:
        return [b"%s = %s" % (key.encode(), written(value)) for key, value in values.items() if value is not None]

    def written(value: object) -> bytes:
        if isinstance(value, dict):
            return b"{%s}" % b", ".join(b"%s = %s" % (encode(key), encode(each)) for key, each in value.items())
        return encode(value)

    tables = [line for tier in settings.tiers for line in (b"", b"[[tier]]", *lines(asdict(tier)))]
    return b"\n".join([*lines(asdict(settings) | {"tiers": None}), *tables, b""])
