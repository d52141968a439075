"""Very small models with seeded random weights, laid out as transformers saves them: one for each way to build a graph.

`python -m tools.reference_outputs` gives them, and the published models named here, to transformers.
"""

import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WORDS = "the parcel is lost I want my money back query : a b where refund".split()  # noqa: SIM905
LONG = " ".join(WORDS[number * number % 7] for number in range(300))
TEXTS = ["I want my money back", "where is my parcel", LONG]
PAIRS = [(text, "I want a refund") for text in TEXTS]
CAPTIONS = ["a red circle", "this is a photo of eine kaputte tasse."]
WIDTH, LAYERS = 48, 3

_V3 = {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 16}
_V3 |= {"norm_rel_ebd": "layer_norm", "position_biased_input": False, "type_vocab_size": 0, "pooler_hidden_size": WIDTH}
FAMILIES = {
    "bert": ("bert", {"type_vocab_size": 2}),
    "xlm-roberta": ("roberta", {"type_vocab_size": 1, "max_position_embeddings": 514, "hidden_act": "gelu_new"}),
    "mpnet": ("mpnet", {"max_position_embeddings": 514}),
    "deberta-v3": ("deberta", _V3),
    "deberta-v2": ("deberta", _V3 | {"conv_kernel_size": 3, "conv_act": "gelu", "position_biased_input": True}),
}
_PROMPT = {"prompts": {"query": "query : "}, "default_prompt_name": "query"}
POOLINGS = {
    "cls": ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, {}),
    "max": ({"pooling_mode": "max"}, {}),
    "prompt": ({"pooling_mode": "mean"}, _PROMPT),
    "prompt-left-out": ({"pooling_mode": "mean", "include_prompt": False}, _PROMPT),
}
PUBLISHED = {
    "sentence-transformers/all-MiniLM-L6-v2": "embedding",
    "sentence-transformers/all-mpnet-base-v2": "embedding",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "embedding",
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2": "embedding",
    "intfloat/e5-small-v2": "embedding",
    "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7": "entailment",
    "cross-encoder/nli-MiniLM2-L6-H768": "entailment",
}


def shape_picture(shape):
    picture = Image.new("RGB", (400, 300), "white")
    if shape == "circle":
        ImageDraw.Draw(picture).circle((200, 150), 100, "red")
    else:
        ImageDraw.Draw(picture).rectangle((100, 50, 300, 250), "blue")
    return picture


def tiny_model(folder, family="bert", pooling=None, entails=False, **changes):
    """It always has a head, which an embedding ignores."""
    folder = Path(folder)
    folder.mkdir(parents=True)
    prefix, own = FAMILIES[family]
    config = {"model_type": "deberta-v2" if prefix == "deberta" else family, "vocab_size": 4 + len(WORDS)}
    config |= {"hidden_size": WIDTH, "num_hidden_layers": LAYERS, "num_attention_heads": 4, "intermediate_size": 64}
    config |= {"max_position_embeddings": 512, "layer_norm_eps": 1e-7, "pad_token_id": 1}
    config |= {"id2label": {0: "contradiction", 1: "ENTAILMENT" if entails else "other", 2: "neutral"}, **own}
    _write(folder / "config.json", config | changes)
    chance = np.random.default_rng(0)
    tensors = {
        name: (name.endswith("LayerNorm.weight") + chance.normal(size=shape) * _spread(name)).astype(np.float32)
        for name, shape in _shapes(prefix, config).items()
    }
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    _tokenizer(double=prefix in ("roberta", "mpnet")).save(str(folder / "tokenizer.json"))
    _write(
        folder / "tokenizer_config.json",
        {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]", "sep_token": "[SEP]"},
    )
    if pooling:
        modules = [("", "Transformer"), ("1_Pooling", "Pooling")]
        listed = [
            {"name": kind, "path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in modules
        ]
        _write(folder / "modules.json", listed)
        _write(folder / "1_Pooling" / "config.json", {"word_embedding_dimension": WIDTH, **POOLINGS[pooling][0]})
        _write(folder / "config_sentence_transformers.json", POOLINGS[pooling][1])
    return str(folder)


def _write(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document))


def _spread(name):
    return 1.0 if "embeddings.weight" in name or "relative" in name else 0.15


def _shapes(prefix, config):
    square, norm = (WIDTH, WIDTH), (WIDTH,)
    attention = {
        "mpnet": ["attn.q", "attn.k", "attn.v", "attn.o"],
        "deberta": ["self.query_proj", "self.key_proj", "self.value_proj", "output.dense"],
    }.get(prefix, ["self.query", "self.key", "self.value", "output.dense"])
    layer = {f"attention.{name}": square for name in attention}
    layer |= {"attention.LayerNorm" if prefix == "mpnet" else "attention.output.LayerNorm": norm}
    layer |= {"intermediate.dense": (64, WIDTH), "output.dense": (WIDTH, 64), "output.LayerNorm": norm}
    biased = {f"encoder.layer.{index}.{name}": shape for index in range(LAYERS) for name, shape in layer.items()}
    biased["embeddings.LayerNorm"] = norm
    tables = {"embeddings.word_embeddings": (config["vocab_size"], WIDTH)}
    if config.get("position_biased_input", True):
        tables["embeddings.position_embeddings"] = (config["max_position_embeddings"], WIDTH)
    if config.get("type_vocab_size"):
        tables["embeddings.token_type_embeddings"] = (config["type_vocab_size"], WIDTH)
    head = {"classifier.dense": square, "classifier.out_proj": (3, WIDTH)}
    if prefix == "bert":
        head = {"bert.pooler.dense": square, "classifier": (3, WIDTH)}
    elif prefix == "mpnet":
        tables["encoder.relative_attention_bias"] = (32, 4)
    elif prefix == "deberta":
        head = {"pooler.dense": square, "classifier": (3, WIDTH)}
        tables["encoder.rel_embeddings"], biased["encoder.LayerNorm"] = (32, WIDTH), norm
    if "conv_act" in config:
        biased |= {"encoder.conv.conv": (WIDTH, WIDTH, 3), "encoder.conv.LayerNorm": norm}
    biased = {f"{prefix}.{name}": shape for name, shape in biased.items()} | head
    shapes = {f"{prefix}.{name}.weight": shape for name, shape in tables.items()}
    for name, shape in biased.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes


def _tokenizer(double):
    vocabulary = {word: number for number, word in enumerate(["[CLS]", "[PAD]", "[SEP]", "[UNK]", *WORDS])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    pair = "[CLS] $A [SEP] [SEP] $B [SEP]" if double else "[CLS] $A [SEP] $B:1 [SEP]:1"
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", pair, [("[CLS]", 0), ("[SEP]", 2)])
    return tokenizer
