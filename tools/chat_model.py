"""A SmolLM2 chat model as a GGUF file, and a llama.cpp server for it. The tests and the benchmarks use both.

python -m tools.chat_model [135M|360M|1.7B]     prints the file's path
"""

import json
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
import numpy as np
from filelock import FileLock
from huggingface_hub import hf_hub_download
from platformdirs import user_cache_path
from safetensors import deserialize

from benchmarks.harness import free_port, listening


def model_file(size: str = "135M") -> Path:
    """Made once, with 8-bit weights. llama.cpp's own converter would need PyTorch."""
    path = user_cache_path("judgevet-tools", ensure_exists=True) / f"smollm2-{size.lower()}.gguf"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            _convert(f"HuggingFaceTB/SmolLM2-{size}-Instruct", path.with_suffix(".part"))
            path.with_suffix(".part").rename(path)
    return path


def _convert(repository: str, path: Path) -> None:
    def read(name: str) -> bytes:
        return Path(hf_hub_download(repository, name)).read_bytes()

    config = json.loads(read("config.json"))
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokenizer = json.loads(read("tokenizer.json"))
    vocabulary, special = tokenizer["model"]["vocab"], {token["id"] for token in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.CONTROL if at in special else gguf.TokenType.NORMAL for at in range(len(vocabulary))]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(kinds)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(read("tokenizer_config.json"))["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in sorted(deserialize(read("model.safetensors"))):
        # A bfloat16 is the upper half of a float32.
        weights = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
        weights = weights.reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbouring rows, and transformers two halves
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _answers(url: str) -> bool:
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url):
        return True
    return False


@contextmanager
def llama_server(size: str = "135M", *options: str) -> Iterator[str]:
    """Yields its base URL."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with listening(port, "llama-server", "-m", model_file(size), "--port", port, *options) as server:
        while not _answers(f"{url}/health"):  # it listens while the model loads
            if server.poll() is not None:
                raise RuntimeError(f"llama-server ended with status {server.returncode}")
            time.sleep(0.1)
        yield url


if __name__ == "__main__":
    print(model_file(*sys.argv[1:]))
