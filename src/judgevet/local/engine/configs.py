"""What a model's JSON files say about it: transformers' config, and sentence-transformers' pooling and prompt."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from judgevet import limits
from judgevet.errors import ConfigurationError, located
from judgevet.files import read_text
from judgevet.local.engine.models import CONFIG_FILE, FILE_NAME

_Size = Annotated[int, Meta(gt=0)]
# The path of one of a model's files by its name, or None if it has no such file.
Find = Callable[[str], Path | None]

FAMILIES = {
    "bert": "bert",
    "roberta": "roberta",
    "xlm-roberta": "roberta",
    "camembert": "roberta",
    "mpnet": "mpnet",
    "deberta-v2": "deberta",
}
ACTIVATIONS = {"gelu": "BiasGelu", "gelu_new": "FastGelu", "gelu_pytorch_tanh": "FastGelu"}
_POOLING_MODES = {
    **dict.fromkeys(("cls", "cls_token"), "cls"),
    **dict.fromkeys(("max", "max_tokens"), "max"),
    # Vectors are scaled to unit length, so dividing by the root of the length is the same as taking the mean.
    **dict.fromkeys(("mean", "mean_tokens", "mean_sqrt_len_tokens"), "mean"),
}


class Config(Struct):
    """The fields from `relative_attention` on are DeBERTa's."""

    model_type: str
    hidden_size: _Size
    num_hidden_layers: _Size
    num_attention_heads: _Size
    max_position_embeddings: int = 512
    layer_norm_eps: float = 1e-12
    hidden_act: str = "gelu"
    pad_token_id: int | None = 1
    position_embedding_type: str = "absolute"
    is_decoder: bool = False
    id2label: dict[int, str] = {}
    relative_attention: bool = False
    share_att_key: bool = False
    pos_att_type: str | list[str] | None = None
    position_buckets: int = -1
    max_relative_positions: int = -1
    norm_rel_ebd: str = "none"
    position_biased_input: bool = True
    pooler_hidden_act: str = "gelu"
    conv_kernel_size: int = 0
    conv_groups: int = 1
    conv_act: str = "tanh"

    def entailment_label(self) -> int:
        found = [index for index, label in self.id2label.items() if label.lower().startswith("entail")]
        if len(found) != 1 or len(self.id2label) < 2:
            raise ConfigurationError(
                f"it is not an entailment model: {CONFIG_FILE} has no label 'entailment'. An embedding model is for "
                "train's `encoder`"
            )
        return found[0]


class Pooling(Struct, frozen=True):
    """How a text is put to an embedding model, and how its tokens become one vector."""

    mode: str = "mean"
    prompt: str = ""
    include_prompt: bool = True
    lower_case: bool = False


class _Module(Struct):
    type: str
    path: str


class _Prompts(Struct):
    prompts: dict[str, str] = {}
    default_prompt_name: str | None = None


class _Input(Struct):
    do_lower_case: bool = False


def read_config(path: Path) -> Config:
    """Only what the graphs can compute exactly is accepted."""
    kind = _read(path, dict[str, Any]).get("model_type")
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise ConfigurationError(
            f"its architecture is {kind!r:.60}, and judgevet runs only BERT, RoBERTa, XLM-R, MPNet and DeBERTa-v2 or v3"
        )
    config = _read(path, Config)
    supported = {
        "hidden_act": config.hidden_act in ACTIVATIONS,
        "position_embedding_type": config.position_embedding_type == "absolute",
        "is_decoder": not config.is_decoder,
    }
    if kind == "deberta-v2":
        supported |= {
            "relative_attention": config.relative_attention,
            "share_att_key": config.share_att_key,
            "pos_att_type": all(term in (config.pos_att_type or ()) for term in ("c2p", "p2c")),
            "position_buckets": config.position_buckets > 0,
            "norm_rel_ebd": config.norm_rel_ebd == "layer_norm",
            "pooler_hidden_act": config.pooler_hidden_act == "gelu",
            "conv_act": config.conv_act in ("gelu", "tanh"),
        }
    for name, is_supported in supported.items():
        if not is_supported:
            raise ConfigurationError(f"judgevet cannot run a model whose {name} is {getattr(config, name)!r:.60}")
    return config


def read_pooling(find: Find) -> Pooling:
    """As sentence-transformers' `encode` would do it. A model without that library's files gets the mean token."""
    listing = find("modules.json")
    if listing is None:
        return Pooling()
    settings: dict[str, Any] = {}
    for module in _read(listing, list[_Module]):
        kind, name = module.type.rpartition(".")[2], f"{module.path}/{CONFIG_FILE}"
        if kind == "Pooling" and re.match(FILE_NAME, name) and (path := find(name)):
            settings = _read(path, dict[str, Any])
        elif kind not in ("Transformer", "Normalize"):
            raise ConfigurationError(f"judgevet cannot find or cannot run its module {kind!r:.60}")
    modes = settings.get("pooling_mode") or [
        name.removeprefix("pooling_mode_") for name, on in settings.items() if name.startswith("pooling_mode_") and on
    ]
    mode = "+".join(map(str, modes)) if isinstance(modes, list) else str(modes)
    if mode not in _POOLING_MODES:
        raise ConfigurationError(f"its pooling is {mode!r:.60}, and judgevet has only cls, mean and max")
    prompts = _read(path, _Prompts) if (path := find("config_sentence_transformers.json")) else _Prompts()
    given = _read(path, _Input) if (path := find("sentence_bert_config.json")) else _Input()
    return Pooling(
        _POOLING_MODES[mode],
        prompts.prompts.get(prompts.default_prompt_name or "", ""),
        bool(settings.get("include_prompt", True)),
        given.do_lower_case,
    )


def _read[Shape](path: Path, shape: type[Shape]) -> Shape:
    with located("its settings"):
        try:
            return msgspec.json.decode(read_text(path, limits.DEFINITION_BYTES), type=shape)
        except msgspec.MsgspecError as error:
            raise ConfigurationError(str(error)) from None
