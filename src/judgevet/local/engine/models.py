"""The pretrained models, each a row of data, and the files of one that is ready to run."""

from dataclasses import dataclass, replace

GRAPH_FILE = "model.onnx"
PROBE_FILE = "probe.onnx"
WEIGHTS_FILE = "weights.bin"
TOKENIZER_FILE = "tokenizer.json"
CACHE_VARIABLE = "JUDGEVET_CACHE_DIR"


@dataclass(frozen=True)
class Pretrained:
    architecture: str
    repository: str
    revision: str
    config_sha256: str
    weights_sha256: str
    tokenizer_sha256: str
    start: int
    separator: int
    unknown: int


ENTAILMENT = Pretrained(
    "deberta",
    "MoritzLaurer/deberta-v3-base-zeroshot-v2.0",
    "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8",
    "a1c8011b852ae46d6ac26160d358fa595861d261352885f8f7bfcd2811030d9f",
    "6e8f2af78c828dcbd5243aac40fb87430376f0b8a9c288f4993df3ea3558d557",
    "05402ffae6dd382a8491b1d29bfc139bec5d332662e86a026f433ce54c25c202",
    start=1,
    separator=2,
    unknown=3,
)
LARGE_ENTAILMENT = replace(
    ENTAILMENT,
    repository="MoritzLaurer/deberta-v3-large-zeroshot-v2.0",
    revision="cf44676c28ba7312e5c5f8f8d2c22b3e0c9cdae2",
    config_sha256="3b0a2a3fb311037ba72670d87cbd16f920581985178547a76936dfdb292e5271",
    weights_sha256="2031ec34340911b2cecf4f95f5e24db91b2a5d7ea0fa1e704e9cd6d61585e477",
)
MINILM = Pretrained(
    "minilm",
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
    "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    start=101,
    separator=102,
    unknown=100,
)
