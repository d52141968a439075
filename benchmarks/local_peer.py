"""The peers' side of the speed benchmark. It runs in their environment: a job in a JSON file, its result on stdout."""

import json
import sys
import time
from pathlib import Path

ENTAILMENT = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
EMBEDDING = "sentence-transformers/all-MiniLM-L6-v2"
PICTURES = "google/siglip2-base-patch16-224"


def best_rate(run, texts, batch_sizes):
    run(texts[:2], 1)
    rates = {}
    for size in batch_sizes:
        start = time.perf_counter()
        run(texts, size)
        rates[size] = len(texts) / (time.perf_counter() - start)
    size = max(rates, key=rates.get)
    return {"rate": rates[size], "batch_size": size}


def classifier():
    import torch
    from transformers import pipeline

    return pipeline("zero-shot-classification", ENTAILMENT, dtype=torch.float32)


def zero_shot(texts, claims, batch_sizes):
    classify = classifier()

    def run(texts, size):
        classify(texts, claims, hypothesis_template="{}", batch_size=size)

    return best_rate(run, sorted(texts, key=len), batch_sizes)  # sorted, so that it pads as little as it can


def gate(text, claims):
    return classifier()(text, claims, hypothesis_template="{}", multi_label=True, batch_size=len(claims))["scores"]


def log_odds(pairs):
    import torch

    classify = classifier()
    with torch.inference_mode():
        logits = (classify.model(**classify.tokenizer(*pair, return_tensors="pt")).logits[0] for pair in pairs)
        return [float(entailed - other) for entailed, other in logits]


def trained(model, examples, labels, texts, batch_sizes):
    from sentence_transformers import SentenceTransformer
    from sklearn.linear_model import LogisticRegression

    encoder = SentenceTransformer(model)
    head = LogisticRegression(C=10).fit(encoder.encode(examples), labels)
    return best_rate(lambda texts, size: head.predict_proba(encoder.encode(texts, batch_size=size)), texts, batch_sizes)


def images(paths, labels, batch_sizes):
    """The labels are encoded once, which the pipeline would do again for every image."""
    import torch
    from PIL import Image
    from transformers import AutoModel, AutoProcessor

    model, process = AutoModel.from_pretrained(PICTURES), AutoProcessor.from_pretrained(PICTURES)
    tokens = process(text=labels, padding="max_length", max_length=64, return_tensors="pt")

    def run(paths, size):
        for at in range(0, len(paths), size):
            pixels = process(images=[Image.open(path) for path in paths[at : at + size]], return_tensors="pt")
            (model.get_image_features(**pixels).pooler_output @ captions.T).softmax(1)

    with torch.inference_mode():
        captions = model.get_text_features(**tokens).pooler_output
        return best_rate(run, paths, batch_sizes)


def small_text(path, most, seeds):
    """By strategy, the mean accuracy after each number of labels, with logistic regression on the given vectors."""
    import numpy as np
    import small_text as library
    from sklearn.linear_model import LogisticRegression

    arrays = dict(np.load(path))
    labels, classes = arrays["pool_labels"], np.unique(arrays["pool_labels"])
    pool = library.SklearnDataset(arrays["pool"], labels, target_labels=classes)
    factory = library.SklearnClassifierFactory(LogisticRegression(C=10, max_iter=60), len(classes))

    def curve(strategy, seed):
        np.random.seed(seed)
        learner = library.PoolBasedActiveLearner(factory, strategy, pool)
        first = library.random_initialization_balanced(labels, max(20, len(classes)))
        learner.initialize_data(first, labels[first])
        while (count := len(learner.indices_labeled)) < most:
            learner.update(labels[learner.query(max(10, count // 8))])
            right = learner.classifier.model.predict(arrays["test"]) == arrays["test_labels"]
            yield len(learner.indices_labeled), right.mean()

    strategies = ("BreakingTies", "LeastConfidence")
    return {
        name: np.mean([list(curve(getattr(library, name)(), seed)) for seed in range(seeds)], axis=0).tolist()
        for name in strategies
    }


def label_quality(texts, labels):
    """As cleanlab's guide to text does it: cross-validated logistic regression on sentence embeddings."""
    import numpy as np
    from cleanlab.rank import get_label_quality_scores
    from sentence_transformers import SentenceTransformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    vectors = SentenceTransformer(EMBEDDING).encode(texts)
    shares = cross_val_predict(LogisticRegression(C=10, max_iter=400), vectors, labels, cv=5, method="predict_proba")
    return get_label_quality_scores(np.array(labels), shares).tolist()


def setfit_seconds(texts, labels, steps, folder):
    """The time of so many steps of its contrastive training, and how many steps the whole would take."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    options = TrainingArguments(folder, num_iterations=20, max_steps=steps, save_strategy="no", report_to="none")
    rows = Dataset.from_dict({"text": texts, "label": labels})
    trainer = Trainer(SetFitModel.from_pretrained(EMBEDDING), options, train_dataset=rows)
    start = time.perf_counter()
    trainer.train_embeddings(texts, labels)
    return {"seconds": time.perf_counter() - start, "all_steps": 2 * 20 * len(texts) // options.embedding_batch_size}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(Path(sys.argv[2]).read_bytes()))))
