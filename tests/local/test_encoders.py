"""Models of the user's choice: every family against transformers, and what cannot be run."""

import json
import pickle
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from judgevet import JudgevetError
from judgevet.local import LocalProvider, train
from judgevet.local.embedding import unit
from judgevet.local.engine.naming import pretrained
from judgevet.local.engine.runtime import encoder
from tests.local.rows import QUESTIONS, other_models, tickets
from tests.local.tiny_models import FAMILIES, PAIRS, POOLINGS, PUBLISHED, TEXTS, WIDTH, tiny_model
from tests.support import ROOT, failure, judgevet, write, write_lines

REFERENCE = json.loads((ROOT / "tests" / "fixtures" / "reference-outputs.json").read_bytes())
DESK, BILLING = ({name: QUESTIONS[name]} for name in ("desk", "billing"))


@pytest.fixture
def own_cache(folder, monkeypatch):
    monkeypatch.setenv("JUDGEVET_CACHE_DIR", str(folder / "cache"))


def assert_matches(name, role, expected, leeway=1):
    """Rounding to 8 bits accounts for the gap."""
    model = encoder(pretrained(name, role))
    if role == "embedding":
        ours = unit(model.run([[tokens] for tokens in model.tokenize(TEXTS)])[:, -1])[:, :WIDTH]
        np.testing.assert_allclose(ours, expected, atol=0.015 * leeway)
    else:
        np.testing.assert_allclose(model.run(list(map(model.tokenize, PAIRS)))[:, 0], expected, atol=0.1 * leeway)


@pytest.mark.parametrize("role", ["embedding", "entailment"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_matches_transformers(own_cache, family, role):
    assert_matches(tiny_model("tiny", family, entails=role == "entailment"), role, REFERENCE[f"{family} {role}"])


@pytest.mark.parametrize("pooling", POOLINGS)
def test_pooling_and_prompts_match_sentence_transformers(own_cache, pooling):
    assert_matches(tiny_model("tiny", pooling=pooling), "embedding", REFERENCE[pooling])


@other_models
@pytest.mark.parametrize(("name", "role"), PUBLISHED.items())
def test_published_models_match_transformers(name, role):
    assert_matches(name, role, REFERENCE[name], leeway=0.6 if role == "embedding" else 4)


def test_bfloat16_weights_and_older_names_are_read(own_cache):
    path = Path(tiny_model("tiny"), "model.safetensors")
    renamed = {name.replace("Norm.weight", "Norm.gamma"): each for name, each in load_file(path).items()}
    save_file({name: each.astype(ml_dtypes.bfloat16) for name, each in renamed.items()}, path)
    assert_matches("tiny", "embedding", REFERENCE["bert embedding"], leeway=2)


def with_pickle_only(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


def with_a_dense_layer(folder):
    write(folder / "modules.json", [{"path": "2_Dense", "type": "sentence_transformers.models.Dense"}])


@pytest.mark.parametrize(
    ("changes", "spoil", "message"),
    [
        ({"model_type": "gpt2"}, None, "its architecture is 'gpt2'"),
        ({"model_type": "custom", "auto_map": {"AutoModel": "code.Model"}}, None, "runs only BERT"),
        ({"position_embedding_type": "alibi"}, None, "position_embedding_type is 'alibi'"),
        ({"num_hidden_layers": 4}, None, "lacks encoder.layer.3"),
        ({"hidden_size": 96}, None, "does not fit config.json"),
        ({"num_attention_heads": 0}, None, "num_attention_heads"),
        ({"entails": True}, None, "is an entailment model"),
        ({}, with_pickle_only, "never from a pickle"),
        ({}, with_a_dense_layer, "module 'Dense'"),
        ({}, lambda folder: write(folder / "model.safetensors", "cut"), "is damaged"),
        ({}, lambda folder: write(folder / "tokenizer.json", "{}"), "tokenizer.json cannot be read"),
    ],
)
def test_a_model_that_cannot_be_run_gets_a_clear_message(own_cache, changes, spoil, message):
    tiny_model("tiny", **changes)
    if spoil:
        spoil(Path("tiny"))
    with pytest.raises(JudgevetError, match=f"`encoder`: .*{message}"):
        train(tickets(12), DESK, "model", encoder="tiny")
    assert not list(Path("cache").rglob("*.partial"))


def test_an_entailment_model_in_a_folder_answers_under_an_id_of_its_files(own_cache):
    first = LocalProvider(tiny_model("tiny", "xlm-roberta", entails=True))
    reply = pickle.loads(pickle.dumps(first)).system_one("the parcel is lost " * 300, BILLING)
    assert (reply.model, reply.answers["billing"].cannot_tell) == (first.default_model, None)
    assert LocalProvider(shutil.copytree("tiny", "moved")).default_model == first.default_model
    shutil.rmtree("tiny")
    assert LocalProvider(tiny_model("tiny", "bert", entails=True)).default_model != first.default_model
    with pytest.raises(JudgevetError, match="not an entailment model"):
        LocalProvider(tiny_model("plain"))


def test_a_trained_folder_records_its_encoder_and_refuses_another(folder):
    shutil.copytree(tiny_model("tiny", layer_norm_eps=1e-6), "copy")
    files = (write_lines("rows.jsonl", tickets(40)), "--questions-file", write("desk.json", DESK))
    cold = {"JUDGEVET_CACHE_DIR": "cold"}
    trained = json.loads(judgevet("train", *files, "--output=m", "--encoder=tiny", "--fast", "--json").stdout)
    gate = ("--provider=local", "--model=m", "--questions-file=desk.json", "--json", "my parcel is lost")
    write("tiny/config.json", json.loads(Path("tiny/config.json").read_bytes()) | {"hidden_act": "gelu_new"})
    assert "config.json is missing or has changed" in failure(judgevet(*gate, env=cold))["error"]
    manifest = Path("m/model.json")
    manifest.write_text(manifest.read_text().replace(trained["encoder"], str(folder / "copy")))
    assert json.loads(judgevet(*gate, env=cold).stdout)["model"] == trained["model"]
    manifest.write_text(manifest.read_text().replace('"config.json"', '"../config.json"'))
    assert "damaged" in failure(judgevet(*gate, env=cold))["error"]
