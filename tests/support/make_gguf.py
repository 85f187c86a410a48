"""Build the models that tests load into llama-server, without torch or llama.cpp's converter.

    python -m tests.support.make_gguf NAME...

    tiny        random weights, plain attention; 5 MB, and thousands of tokens a second
    hybrid      random weights, recurrent and attention layers; rewinds only to checkpoints, like Qwen3.5
    swa         random weights, sliding-window and full attention layers, like Gemma
    smol        SmolLM2-135M-Instruct
    smol-1.7b   SmolLM2-1.7B-Instruct at Q8_0; a 3.4 GB download, for benchmarks

All use SmolLM2's tokenizer, which comes from Hugging Face. They are kept in $TEST_MODELS_DIR, or else in the user's
cache folder.
"""

from __future__ import annotations

import json
import os
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

Tensors = Iterator[tuple[str, np.ndarray]]

REVISION = 1  # Part of each file's name: raise it when a change here makes cached files stale.
DECLARED_CONTEXT = 131_072  # llama-server caps a slot at this.
CALL_TOKEN, CALL_OPENING = 3, "<tool_call>\n{"  # One token in the random models, so logit_bias can force a call.


@dataclass(frozen=True)
class Recipe:
    architecture: str = "llama"
    repository: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    random_layers: int = 0  # Zero means the repository's real weights.
    quantised: bool = False

    def read(self, filename: str) -> dict[str, Any]:
        return json.loads(Path(hf_hub_download(self.repository, filename)).read_text(encoding="utf-8"))


RECIPES = {
    "tiny": Recipe(random_layers=1),
    "hybrid": Recipe("lfm2", random_layers=2),
    "swa": Recipe("gemma3", random_layers=2),
    "smol": Recipe(),
    "smol-1.7b": Recipe(repository="HuggingFaceTB/SmolLM2-1.7B-Instruct", quantised=True),
}
RANDOM_SHAPE = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 1, "num_key_value_heads": 1}


def models_folder() -> Path:
    if chosen := os.environ.get("TEST_MODELS_DIR"):
        return Path(chosen)
    if sys.platform == "win32":
        cache = os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local"
    elif sys.platform == "darwin":
        cache = Path.home() / "Library" / "Caches"
    else:
        cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache) / "chapters-tests" / "models"


def model_path(name: str) -> Path:
    """The named model's file, built on first use. An interrupted build is never taken for a finished one."""
    path = models_folder() / f"{name}-r{REVISION}.gguf"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        try:
            build(name, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return path


def build(name: str, path: Path) -> None:
    recipe = RECIPES[name]
    config = recipe.read("config.json")
    if recipe.random_layers:
        config |= RANDOM_SHAPE | {"num_hidden_layers": recipe.random_layers}
    writer = gguf.GGUFWriter(path, recipe.architecture)
    writer.add_name(name)
    add_shape(writer, recipe, config)
    add_tokenizer(writer, recipe, config)
    for label, tensor in (random_weights if recipe.random_layers else real_weights)(recipe, config):
        if tensor.ndim == 1 or ".conv." in label:
            writer.add_tensor(label, tensor.astype(np.float32))
        elif recipe.quantised:
            q8 = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(label, gguf.quantize(tensor, q8), raw_dtype=q8)
        else:
            writer.add_tensor(label, tensor.astype(np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_shape(writer: gguf.GGUFWriter, recipe: Recipe, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0 if recipe.quantised else gguf.LlamaFileType.MOSTLY_F16)
    writer.add_context_length(DECLARED_CONTEXT)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    if recipe.architecture == "lfm2":
        writer.add_head_count_kv([0, config["num_key_value_heads"]])  # No KV heads marks a recurrent layer.
        writer.add_shortconv_l_cache(3)
    else:
        writer.add_head_count_kv(config["num_key_value_heads"])
    if recipe.architecture == "gemma3":
        writer.add_sliding_window(1024)
        writer.add_sliding_window_pattern(2)


def add_tokenizer(writer: gguf.GGUFWriter, recipe: Recipe, config: dict[str, Any]) -> None:
    tokenizer = recipe.read("tokenizer.json")
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    types = [gguf.TokenType.NORMAL] * len(tokens)
    for token in tokenizer["added_tokens"]:
        if token["special"]:
            types[token["id"]] = gguf.TokenType.CONTROL
    if recipe.random_layers:
        tokens[CALL_TOKEN], types[CALL_TOKEN] = CALL_OPENING, gguf.TokenType.USER_DEFINED
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(recipe.read("tokenizer_config.json")["chat_template"])


def real_weights(recipe: Recipe, config: dict[str, Any]) -> Tensors:
    raw = np.memmap(hf_hub_download(recipe.repository, "model.safetensors"), mode="r")
    (header_size,) = struct.unpack_from("<Q", raw)
    header = json.loads(raw[8 : 8 + header_size].tobytes())
    header.pop("__metadata__", None)
    labels = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, entry in header.items():
        assert entry["dtype"] == "BF16", f"{name} is {entry['dtype']}; only BF16 is read"
        start, end = (8 + header_size + offset for offset in entry["data_offsets"])
        top_halves = np.frombuffer(raw[start:end], "<u2")
        tensor = (top_halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])
        if "q_proj" in name or "k_proj" in name:
            tensor = interleave_rotary_pairs(tensor, config["hidden_size"] // config["num_attention_heads"])
        yield labels.get_name(name, try_suffixes=(".weight",)), tensor


def interleave_rotary_pairs(tensor: np.ndarray, head_size: int) -> np.ndarray:
    """Hugging Face pairs rows (i, i + half) of each head; llama.cpp pairs (2i, 2i + 1)."""
    order = np.arange(head_size).reshape(2, -1).T.ravel()
    return tensor.reshape(-1, head_size, tensor.shape[1])[:, order].reshape(tensor.shape)


def random_weights(recipe: Recipe, config: dict[str, Any]) -> Tensors:
    width = config["hidden_size"]
    final_norm = "token_embd_norm" if recipe.architecture == "lfm2" else "output_norm"
    shapes = {"token_embd": (config["vocab_size"], width), final_norm: (width,)}
    for layer in range(recipe.random_layers):
        shapes |= {f"blk.{layer}.{name}": shape for name, shape in layer_shapes(recipe, layer, width).items()}
    generator = np.random.default_rng(0)
    for name, shape in shapes.items():
        yield f"{name}.weight", np.ones(shape) if len(shape) == 1 else generator.normal(0, 0.02, shape)


def layer_shapes(recipe: Recipe, layer: int, width: int) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    norms, squares = ["attn_norm", "ffn_norm"], ["ffn_gate", "ffn_up", "ffn_down"]
    if recipe.architecture == "lfm2" and layer == 0:
        shapes |= {"shortconv.conv": (width, 3), "shortconv.in_proj": (3 * width, width)}
        squares += ["shortconv.out_proj"]
    else:
        squares += ["attn_q", "attn_k", "attn_v", "attn_output"]
        if recipe.architecture != "llama":
            norms += ["attn_q_norm", "attn_k_norm"]
        if recipe.architecture == "gemma3":
            norms += ["post_attention_norm", "post_ffw_norm"]
    return shapes | dict.fromkeys(norms, (width,)) | dict.fromkeys(squares, (width, width))


if __name__ == "__main__":
    if not sys.argv[1:] or not set(sys.argv[1:]) <= RECIPES.keys():
        sys.exit(__doc__)
    for wanted in sys.argv[1:]:
        print(model_path(wanted))
