"""The pretrained models, each a row of data, and the files of one that is ready to run."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from judgevet.documents import fingerprint

CONFIG_FILE, CHECKPOINT_FILE, TOKENIZER_FILE = "config.json", "model.safetensors", "tokenizer.json"
GRAPH_FILE, PROBE_FILE, WEIGHTS_FILE, LAYOUT_FILE = "model.onnx", "probe.onnx", "weights.bin", "layout.json"
VISION_FILE = "vision.onnx"
CACHE_VARIABLE = "JUDGEVET_CACHE_DIR"
PICTURE_SIDE, CAPTION_TOKENS = 224, 64

Role = Literal["embedding", "entailment", "pictures"]
# A trained model's folder names these files, so no name may lead out of the folder that they are fetched into.
FILE_NAME = r"\A(?:\w[\w-]*/)?\w+\.(?:json|safetensors)\Z"


class File(Struct, frozen=True, array_like=True):
    name: Annotated[str, Meta(pattern=FILE_NAME)]
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]


class Pretrained(Struct, frozen=True, cache_hash=True):
    """`source` is a repository of the hub, or a folder if there is no `revision`. No `languages` means any."""

    role: Role
    source: str
    revision: str | None
    files: tuple[File, ...]
    languages: tuple[str, ...] = ("en",)

    @property
    def checksum(self) -> str:
        """The same files are the same model, wherever they come from."""
        return fingerprint(self.files)


class Layout(Struct, frozen=True):
    """What goes round a text's tokens, and the `length` that the whole may have. `between` parts a pair of texts."""

    start: int
    between: list[int]
    end: int
    unknown: int
    length: int
    prompt: str


def _files(config: str, checkpoint: str, tokenizer: str) -> tuple[File, ...]:
    return File(CONFIG_FILE, config), File(CHECKPOINT_FILE, checkpoint), File(TOKENIZER_FILE, tokenizer)


_DEBERTA_TOKENIZER = "05402ffae6dd382a8491b1d29bfc139bec5d332662e86a026f433ce54c25c202"
_XLM_TOKENIZER = "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"
# Those that the multilingual embedding models were trained on. The multilingual entailment model has seen them all.
_FIFTY_LANGUAGES = (
    "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr ms my nb nl no pl pt "
    "ro ru sk sl sq sr sv th tr uk ur vi zh"
)

ENTAILMENT = Pretrained(
    "entailment",
    "MoritzLaurer/deberta-v3-base-zeroshot-v2.0",
    "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8",
    _files(
        "a1c8011b852ae46d6ac26160d358fa595861d261352885f8f7bfcd2811030d9f",
        "6e8f2af78c828dcbd5243aac40fb87430376f0b8a9c288f4993df3ea3558d557",
        _DEBERTA_TOKENIZER,
    ),
)
LARGE_ENTAILMENT = replace(
    ENTAILMENT,
    source="MoritzLaurer/deberta-v3-large-zeroshot-v2.0",
    revision="cf44676c28ba7312e5c5f8f8d2c22b3e0c9cdae2",
    files=_files(
        "3b0a2a3fb311037ba72670d87cbd16f920581985178547a76936dfdb292e5271",
        "2031ec34340911b2cecf4f95f5e24db91b2a5d7ea0fa1e704e9cd6d61585e477",
        _DEBERTA_TOKENIZER,
    ),
)
MULTILINGUAL_ENTAILMENT = Pretrained(
    "entailment",
    "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
    "b5113eb38ab63efdd7f280f8c144ea8b13f978ce",
    _files(
        "bc7b85f164a17c1b007d87fb99d3676f4a4d2e6511d2288dd3f5334dc0f34e6b",
        "7c8e29f1115986d032e92b0fbaa0bdef1062a46f658b08705f237c05014a8541",
        "e23095eb61ba944c7be3a5d3e8ec19e37ce7ced0daa03550bde03e83c21b3f8a",
    ),
    tuple(_FIFTY_LANGUAGES.split()),
)
# These take the mean token and have no prompt, which is what a model gets without sentence-transformers' files.
MINILM = Pretrained(
    "embedding",
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    _files(
        "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
        "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    ),
)
MPNET = Pretrained(
    "embedding",
    "sentence-transformers/all-mpnet-base-v2",
    "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    _files(
        "d46a3e04ded82bba22528424480697d394eeda6a27484e08c5bb2bdf5906cfa0",
        "78c0197b6159d92658e319bc1d72e4c73a9a03dd03815e70e555c5ef05615658",
        "b8be2c30ba5dd723a6d5ee26d013da103d5408d92ddcb23747622f9e48f1d842",
    ),
)
MULTILINGUAL_MINILM = Pretrained(
    "embedding",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    _files(
        "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e",
        "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
        _XLM_TOKENIZER,
    ),
    MULTILINGUAL_ENTAILMENT.languages,
)
MULTILINGUAL_MPNET = replace(
    MULTILINGUAL_MINILM,
    source="sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
    revision="4328cf26390c98c5e3c738b4460a05b95f4911f5",
    files=_files(
        "8b94b5c10efd3c3ca667e5ccd501314eb670cefbf7a465f0a3fc0928a1a0ab87",
        "b5722100700c48b74c9c199c5f39ff9493c94d1497f719e791d4bc3861d7714a",
        _XLM_TOKENIZER,
    ),
)
SIGLIP = Pretrained(
    "pictures",
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    _files(
        "fe8b5fe6d5734360678fd71c11c21e1ea3364bd8598d34295d9206335973ffd7",
        "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
        "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322",
    ),
)

BUILT_IN: dict[Role, dict[str, Pretrained]] = {
    "entailment": {"base": ENTAILMENT, "large": LARGE_ENTAILMENT, "multilingual": MULTILINGUAL_ENTAILMENT},
    "embedding": {
        "base": MINILM,
        "large": MPNET,
        "multilingual": MULTILINGUAL_MINILM,
        "multilingual-large": MULTILINGUAL_MPNET,
    },
}
