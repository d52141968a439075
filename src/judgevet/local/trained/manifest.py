"""A trained model's folder: model.json, which says what was learnt, and the one file of arrays that it names."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from judgevet import limits
from judgevet.documents import fingerprint, load_json
from judgevet.errors import ConfigurationError, located
from judgevet.files import read_text
from judgevet.identity import TRAINED_PREFIX
from judgevet.local.engine.models import BUILT_IN, MINILM, SIGLIP, Pretrained

FORMAT = 3
MANIFEST_FILE = "model.json"
# Raise one of these whenever the weights, graphs, wording or calibration change its answers. Certificates rely on it.
LEARNT_VERSION, ZERO_SHOT_VERSION = 1, 3
SHORTEST_WINDOW = 16
MOST_FIELDS = 6

Method = Literal["embeddings", "embeddings+words", "entailment", "blend", "zero-shot"]


class Field(Struct, frozen=True):
    """A part of a state that is learnt from apart: the members of an object with these `keys`.

    A model's first field also takes whatever no other does. `windows` is the most that are embedded. `words` says
    whether a word weighs by how often it comes, or by how early. A field that is not `prose` holds names and numbers.
    """

    keys: tuple[str, ...] = ()
    windows: Annotated[int, Meta(ge=1)] | None = None
    words: Literal["often", "early"] = "often"
    prose: bool = True


_Sharpness = Annotated[float, Meta(gt=0, le=1000)]


class Pictures(Struct, frozen=True):
    """The image model gives three views of a picture. They are `required` if every training row had a picture.

    A row's pictures are taken `together` if many training rows had several. Otherwise each is judged alone.
    """

    sharpness: tuple[_Sharpness, _Sharpness, _Sharpness]
    required: bool
    together: bool
    encoder: Pretrained = SIGLIP


class Features(Struct, frozen=True):
    """How a model sees a state. The defaults are how every model of format 1 does.

    Encoders differ in how far apart they put unrelated texts, and distances are multiplied by `sharpness` to undo that.
    With `courtesies`, a letter's greeting and signature are embedded too.
    """

    encoder: Pretrained = MINILM
    entailment: Literal["base", "multilingual"] = "base"
    sharpness: _Sharpness = 1.0
    fields: Annotated[tuple[Field, ...], Meta(max_length=MOST_FIELDS)] = (Field(),)
    pictures: Pictures | None = None
    courtesies: bool = True

    def __post_init__(self) -> None:
        if not (self.fields or self.pictures):
            raise ValueError("a model sees text or pictures")

    @property
    def sharpness_by_part(self) -> tuple[float, ...]:
        """Of each field, and then of each view of the pictures."""
        return (self.sharpness,) * len(self.fields) + (self.pictures.sharpness if self.pictures else ())

    @property
    def entailment_model(self) -> Pretrained:
        return BUILT_IN["entailment"][self.entailment]


class Recipe(Struct, frozen=True):
    """`familiar` is the likeness to the examples below which answers fade. `claim` is what "entailment" reads for."""

    question_fingerprint: str
    method: Method
    familiar: Annotated[float, Meta(ge=-1, le=1)] = 0.0
    zero_shot_weight: Annotated[float, Meta(ge=0, le=1e9)] = 0.0
    claim: str | None = None

    def __post_init__(self) -> None:
        if bool(self.claim) != (self.method == "entailment"):
            raise ValueError("only the entailment method has a claim, and it needs one")


class Manifest(Struct, frozen=True, kw_only=True):
    """`window_words` is the length of the longer training states, and so of the parts that a windows rule judges."""

    judgevet_model: int = FORMAT
    arrays_sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
    window_words: Annotated[int, Meta(ge=SHORTEST_WINDOW)]
    questions: dict[str, Recipe]
    features: Features = Features()

    @property
    def id(self) -> str:
        uses_zero_shot = any(each.method == "zero-shot" or each.zero_shot_weight for each in self.questions.values())
        version = [LEARNT_VERSION, ZERO_SHOT_VERSION] if uses_zero_shot else LEARNT_VERSION
        # An encoder that has moved is the same encoder. What a format did not have is no part of its ids.
        features = asdict(replace(self.features, encoder=replace(self.features.encoder, source="")))
        described = asdict(self) | {"features": features}
        if self.judgevet_model == 1:
            del described["features"]
        elif self.judgevet_model == 2:
            del features["courtesies"]
        return TRAINED_PREFIX + fingerprint((version, described))[:20]

    @property
    def arrays_file(self) -> str:
        return f"arrays-{self.arrays_sha256[:16]}.safetensors"


def read_manifest(folder: Path) -> Manifest:
    with located(f"`model`: {MANIFEST_FILE}"):
        document = load_json(read_text(folder / MANIFEST_FILE, limits.DEFINITION_BYTES))
    version = document.get("judgevet_model") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise ConfigurationError("`model`: this model was trained by a later release; upgrade judgevet")
    try:
        if version is not None and version in ((2, FORMAT) if "features" in document else (1,)):
            return msgspec.convert(document, Manifest)
    except msgspec.ValidationError, UnicodeError:
        pass
    raise damaged(MANIFEST_FILE)


def damaged(file: str) -> ConfigurationError:
    return ConfigurationError(
        f"`model`: {file} is missing, damaged or not judgevet's; restore the folder, or train again"
    )
