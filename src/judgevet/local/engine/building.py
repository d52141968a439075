"""From a model's published files to a folder that is ready to run. Only JSON and safetensors are read."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401, as it gives NumPy the bfloat16 that some checkpoints are in
import msgspec
import numpy as np
import tokenizers
from safetensors import SafetensorError, safe_open
from tokenizers import normalizers

from judgevet.errors import ConfigurationError
from judgevet.local.engine import models
from judgevet.local.engine.architectures import MOST_TOKENS, Bert, MPNet, Roberta
from judgevet.local.engine.configs import FAMILIES, Pooling, read_config, read_pooling
from judgevet.local.engine.deberta import Deberta
from judgevet.local.engine.graph import Graph, write_probe
from judgevet.local.engine.models import Layout, Role
from judgevet.local.engine.siglip import write_towers

_ARCHITECTURES: dict[str, type[Bert]] = {"bert": Bert, "roberta": Roberta, "mpnet": MPNet, "deberta": Deberta}
_FEWEST_TOKENS = {"embedding": 64, "entailment": MOST_TOKENS}


def build(role: Role, files: Mapping[str, Path], folder: Path) -> None:
    try:
        with (
            safe_open(files[models.CHECKPOINT_FILE], "numpy") as tensors,
            (folder / models.WEIGHTS_FILE).open("wb") as weights,
        ):
            if role == "pictures":
                write_towers(weights, tensors, folder)
                shutil.copyfile(files[models.TOKENIZER_FILE], folder / models.TOKENIZER_FILE)
            else:
                _write_text_model(role, files, Graph(weights), tensors, folder)
            write_probe(weights, folder / models.PROBE_FILE)
    except ConfigurationError:
        raise
    except (SafetensorError, ValueError) as error:
        message = f"{models.CHECKPOINT_FILE} is damaged, or does not fit {models.CONFIG_FILE}"
        raise ConfigurationError(message) from error


def _write_text_model(role: Role, files: Mapping[str, Path], graph: Graph, tensors: Any, folder: Path) -> None:
    config, pooling = read_config(files[models.CONFIG_FILE]), read_pooling(files.get)
    tokenizer = _tokenizer(files[models.TOKENIZER_FILE], pooling)
    start, *between, end = _markers(tokenizer)
    prompt = tokenizer.encode(pooling.prompt.rstrip(), add_special_tokens=False).ids
    network = _ARCHITECTURES[FAMILIES[config.model_type]](graph, tensors, config, end)
    if network.most_tokens - len(prompt) < _FEWEST_TOKENS[role]:
        raise ConfigurationError(f"it reads too few tokens at once; it needs {_FEWEST_TOKENS[role]}")
    skipped = 0 if pooling.include_prompt or not prompt else 1 + len(prompt)
    output = _embedding(network, pooling.mode, skipped) if role == "embedding" else _entailment(network)
    graph.save(folder / models.GRAPH_FILE, output)
    layout = Layout(start, between, end, _unknown_token(tokenizer), network.most_tokens, pooling.prompt)
    (folder / models.LAYOUT_FILE).write_bytes(msgspec.json.encode(layout))
    tokenizer.save(str(folder / models.TOKENIZER_FILE), pretty=False)


def _embedding(network: Bert, mode: str, skipped: int) -> str:
    """Of shape (rows, 2, width): the mean token two thirds of the way up, which tells style, and the model's own
    sentence vector, which tells meaning.
    """
    op, states = network.op, list(network.states())
    middle, last = (
        op("Slice", network.by_row(x), [skipped], network.length, [1])
        for x in (states[len(states) * 2 // 3 - 1], states[-1])
    )
    pooled = op("Slice", last, [0], [1], [1]) if mode == "cls" else op(f"Reduce{mode.title()}", last, [1])
    return op("Concat", op("ReduceMean", middle, [1]), pooled, axis=1)


def _entailment(network: Bert) -> str:
    """The log-odds of entailment, followed by the first token's last hidden state."""
    op, label = network.op, network.config.entailment_label()
    *_, first_token = network.states(classifying=True)
    logits = network.logits(first_token)
    others = op("Gather", logits, np.array(sorted(network.config.id2label.keys() - {label})), axis=1)
    log_odds = op("Sub", op("Gather", logits, [label], axis=1), op("ReduceLogSumExp", others, [1]))
    return op("Concat", log_odds, first_token, axis=1)


def _tokenizer(path: Path, pooling: Pooling) -> tokenizers.Tokenizer:
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # The library has no class of its own for errors.
        raise ConfigurationError(f"{models.TOKENIZER_FILE} cannot be read") from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if pooling.lower_case:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *filter(None, [tokenizer.normalizer])])
    return tokenizer


def _markers(tokenizer: tokenizers.Tokenizer) -> list[int]:
    """What the tokenizer puts before, between and after a pair of texts."""
    pair = tokenizer.encode("a", "b")
    markers = [token for token, text in zip(pair.ids, pair.sequence_ids, strict=True) if text is None]
    if len(markers) < 3:
        raise ConfigurationError(f"{models.TOKENIZER_FILE} does not mark where a text starts and ends")
    return markers


def _unknown_token(tokenizer: tokenizers.Tokenizer) -> int:
    known = [tokenizer.token_to_id(name) for name in ("[UNK]", "<unk>")]
    return next((token for token in known if token is not None), 0)
