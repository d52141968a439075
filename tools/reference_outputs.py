"""Write what transformers and sentence-transformers give in fp32, for the engine's tests to be held to.

PEER_PYTHON -m tools.reference_outputs > tests/fixtures/reference-outputs.json
"""

import json
import tempfile
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, AutoModelForSequenceClassification, AutoProcessor, AutoTokenizer

from tests.local.tiny_models import (
    CAPTIONS,
    FAMILIES,
    PAIRS,
    POOLINGS,
    PUBLISHED,
    TEXTS,
    WIDTH,
    shape_picture,
    tiny_model,
)


def embedding(name: str) -> list[list[float]]:
    """The start of each text's unit vector."""
    model = SentenceTransformer(name)
    model.max_seq_length = 512
    return model.encode(TEXTS, normalize_embeddings=True)[:, :WIDTH].astype(float).round(4).tolist()


def entailment(name: str) -> list[float]:
    """The log-odds of each pair."""
    model = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32)
    [label] = [index for index, text in model.config.id2label.items() if text.lower() == "entailment"]
    tokenize = AutoTokenizer.from_pretrained(name)
    typed = model.config.model_type == "bert"
    with torch.inference_mode():
        logits = [
            model(**tokenize(*pair, return_tensors="pt", return_token_type_ids=typed)).logits[0] for pair in PAIRS
        ]
    return [round(float(each.double().softmax(0)[label].logit()), 3) for each in logits]


def siglip() -> dict[str, list[list[float]]]:
    name = "google/siglip2-base-patch16-224"
    pictures = [shape_picture("circle"), shape_picture("square")]
    given = AutoProcessor.from_pretrained(name)(
        pictures, CAPTIONS, padding="max_length", max_length=64, return_tensors="pt"
    )
    with torch.inference_mode():
        output = AutoModel.from_pretrained(name)(**given)
    vectors = {"siglip pictures": output.image_embeds, "siglip captions": output.text_embeds}
    return {name: each[:, :WIDTH].double().round(decimals=4).tolist() for name, each in vectors.items()}


def main() -> None:
    outputs = {name: globals()[role](name) for name, role in PUBLISHED.items()} | siglip()
    with tempfile.TemporaryDirectory() as scratch:
        for family in FAMILIES:
            folder = tiny_model(Path(scratch, family), family, entails=True)
            outputs |= {f"{family} embedding": embedding(folder), f"{family} entailment": entailment(folder)}
        outputs |= {name: embedding(tiny_model(Path(scratch, name), pooling=name)) for name in POOLINGS}
    print("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(each)}" for name, each in outputs.items()) + "\n}")


if __name__ == "__main__":
    main()
