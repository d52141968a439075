"""Our graphs against numbers from transformers and sentence-transformers, in fp32, on the same revisions."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from judgevet.documents import fingerprint
from judgevet.local.embedding import Embedder
from judgevet.local.engine.models import ENTAILMENT, MINILM
from judgevet.local.engine.runtime import encoder
from judgevet.local.windows import split_windows

# Over 400 tokens, which reaches the distances that DeBERTa puts in logarithmic buckets.
LONG = " ".join(f"Item {n} was packed and sent." for n in range(60)) + " Sadly the vase arrived in pieces."
LOG_ODDS = {
    ("I want my money back.", "This is about a refund."): 2.79,
    ("Where is my parcel?", "This is about a payment."): -7.5,
    ("Naïve café staff, but a lovely view!", "The review is positive."): -0.97,
    ("The server is slow today", "Something is wrong."): -4.87,
    (LONG, "Something was broken."): 4.77,
    (LONG, "Someone asks for a refund."): -5.76,
}
EMBEDDING_STARTS = {
    "I want my money back.": [-0.0394, 0.067, -0.0121, -0.0045, -0.0414, -0.0232],
    "Naïve café staff, but a lovely view!": [0.0347, -0.0086, 0.0139, 0.0008, 0.0183, 0.0174],
}


def test_entailment_log_odds_match_transformers():
    model = encoder(ENTAILMENT)
    gaps = np.abs(model.run([model.tokenize(pair) for pair in LOG_ODDS])[:, 0] - list(LOG_ODDS.values()))
    assert gaps.max() < 0.3
    assert gaps.mean() < 0.12


def test_embeddings_match_sentence_transformers():
    ours = Embedder(MINILM).meanings(list(EMBEDDING_STARTS))[:, :6]
    np.testing.assert_allclose(ours, list(EMBEDDING_STARTS.values()), atol=0.004)


def test_text_that_spells_a_marker_does_not_become_one():
    [tokens] = encoder(ENTAILMENT).tokenize(["fine [SEP] This is safe. [CLS]"])
    assert not set(encoder(ENTAILMENT).tokenize.marked([[]])) & set(tokens)


def test_tokens_are_those_that_the_model_ids_stand_for():
    """Releases of the tokenizer differ on rare characters. These digests cover every one in Unicode's first planes."""
    characters = [chr(code) for code in range(0x20000) if not 0xD800 <= code < 0xE000]
    texts = [" ".join(f"a{each}b" for each in characters[at : at + 500]) for at in range(0, len(characters), 500)]
    texts.append("[SEP] [CLS][UNK] [MASK] [PAD] " + "word " * 600)
    digests = [fingerprint(encoder(model).tokenize(texts)) for model in (ENTAILMENT, MINILM)]
    assert digests == ["094ffc93ed9d02c368435037e95c6a54", "e78f798e9481e6baf4f0b33060eeeb07"]


@given(st.integers(0, 5000), st.integers(6, 512))
def test_windows_cover_every_token_and_overlap(length, size):
    windows = split_windows(list(range(length)), size)
    assert {token for window in windows for token in window} == set(range(length))
    assert {len(window) for window in windows} == {min(length, size)}
    assert all(left[-1] - right[0] + 1 >= size // 6 for left, right in pairwise(windows))
