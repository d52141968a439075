"""A plain FastAPI endpoint over sentence-transformers. Runs under the peers' Python: serve_peer.py TRAIN.jsonl PORT"""

import json
import sys
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression

rows = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()][:2000]
encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
labels = [row["expected"]["intent"] for row in rows]
model = LogisticRegression(C=10).fit(encoder.encode([row["state"] for row in rows]), labels)
app = FastAPI()


@app.post("/v1/systemone")
def answer(request: dict[str, Any]) -> dict[str, Any]:
    shares = dict(
        zip(model.classes_.tolist(), model.predict_proba(encoder.encode([request["state"]]))[0].tolist(), strict=True)
    )
    return {"model": "peer", "answers": {"intent": {"choice": max(shares, key=shares.get), "probabilities": shares}}}


uvicorn.run(app, port=int(sys.argv[2]), access_log=False)
