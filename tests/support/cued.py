"""A one-layer model that says set things, so that a real server's own parsers produce calls and reasoning.

Its next token depends only on the last one. Its template ends the prompt in a cue, which is the start of the last
message if that is one of `REPLIES`, and else SAY.
"""

from __future__ import annotations

import json
from itertools import pairwise
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import save_file

from tests.support.make_gguf import DECLARED_CONTEXT, Recipe, add_shape

END_TOKEN = 2
WIDTH = 64
SAID, THOUGHT = "All_1 is_1 well_1.", "Hmm_2, look_2 back."


def _call(name: str, arguments: str, spaces: int) -> list[str]:
    """The pieces of a tool call. Each call has its own spacing, since a token can have only one successor."""
    gap = " " * spaces
    opening = [f"<tool_call>{gap}", f'\n{{"name":{gap}"', f'{name}",{gap}', f'"arguments":{gap}{{']
    return [*opening, arguments + gap, f"}}{gap}}}\n</tool_call>"]


REPLIES = {
    "SAY": ["All_1", " is_1", " well_1."],
    "READ": _call("read", '"path": "a.py"', 1),
    "RECA": _call("chapters_recall", '"ref": "m3"', 2),
    "BOTH": [*_call("chapters_recall", '"ref": "m1"', 3), *_call("read", '"path": "b.py"', 4)],
    "THIN": [
        *("<think>", "Hmm_2, ", "look_2 back.", "</think>", "Looking_2."),
        *_call("chapters_recall", '"ref": "m3"', 5),
    ],
    "LONG": [" la_3", " di_3", " la_3"],  # never ends, and never repeats one token, which Ollama would stop
}
CHAINS = [[f"@@{cue}@@", *pieces] for cue, pieces in REPLIES.items()]
PIECES = list(dict.fromkeys(piece for chain in CHAINS for piece in chain))
SHAPE = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "max_position_embeddings": DECLARED_CONTEXT,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1e5,
    "bos_token_id": 1,
    "eos_token_id": END_TOKEN,
    "tie_word_embeddings": False,
}


def template() -> str:
    """The strict template, with reasoning and the cue."""
    strict = Path(__file__).with_name("strict.jinja").read_text(encoding="utf-8")
    content = "{{- message.content or '' -}}"
    thought = "{{- '<think>' ~ message.reasoning_content ~ '</think>' if message.reasoning_content else '' -}}"
    cue = "{%- set cue = (messages[-1].content or '')[:4] -%}"
    cue += "{{- '@@' ~ (cue if cue in CUES else 'SAY') ~ '@@' -}}".replace("CUES", json.dumps(list(REPLIES)))
    return strict.replace(content, thought + content) + cue


def write_folder(folder: Path) -> Path:
    """Write the model as Hugging Face keeps one, for vLLM."""
    recipe = Recipe()
    tokenizer = recipe.read("tokenizer.json")
    first = len(tokenizer["model"]["vocab"])
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    tokenizer["added_tokens"] += [{"id": first + at, "content": piece, **plain} for at, piece in enumerate(PIECES)]
    settings = {"chat_template": template(), "tokenizer_class": "PreTrainedTokenizerFast"}
    files = {
        "config.json": SHAPE | {"vocab_size": first + WIDTH},
        "tokenizer.json": tokenizer,
        "tokenizer_config.json": recipe.read("tokenizer_config.json") | settings,
    }
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content), encoding="utf-8")
    save_file(_weights(first), folder / "model.safetensors", {"format": "pt"})
    return folder


def write_gguf(path: Path) -> Path:
    """Write the model as one file, for Ollama."""
    recipe = Recipe()
    tokenizer = recipe.read("tokenizer.json")
    vocabulary, controls = tokenizer["model"]["vocab"], {token["id"] for token in tokenizer["added_tokens"]}
    own = [*PIECES, *(f"<pad{number}>" for number in range(WIDTH - len(PIECES)))]
    types = [gguf.TokenType.CONTROL if at in controls else gguf.TokenType.NORMAL for at in range(len(vocabulary))]
    writer = gguf.GGUFWriter(path, "llama")
    add_shape(writer, recipe, SHAPE)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([*sorted(vocabulary, key=vocabulary.get), *own])
    writer.add_token_types(types + [gguf.TokenType.USER_DEFINED] * len(own))
    writer.add_token_merges(
        [each if isinstance(each, str) else " ".join(each) for each in tokenizer["model"]["merges"]]
    )
    writer.add_eos_token_id(END_TOKEN)
    writer.add_add_bos_token(False)
    labels = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 1)
    for name, tensor in _weights(len(vocabulary)).items():
        label = labels.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(label, tensor if tensor.ndim == 1 else tensor.astype(np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _weights(first: int) -> dict[str, np.ndarray]:
    """The layer adds nothing. Each piece, numbered from `first`, has a dimension that votes for its successor."""
    ids = {piece: first + at for at, piece in enumerate(PIECES)}
    successors = dict.fromkeys(ids.values(), END_TOKEN)
    successors |= {ids[piece]: ids[following] for chain in CHAINS for piece, following in pairwise(chain)}
    embedding, head = np.zeros((2, first + WIDTH, WIDTH), np.float32)
    embedding[:first, 0], head[ids[REPLIES["SAY"][0]], 0] = 1, 8
    for dimension, (token, successor) in enumerate(successors.items(), 1):
        embedding[token, dimension], head[successor, dimension] = 1, 8
    squares = [f"self_attn.{name}_proj" for name in "qkvo"] + [f"mlp.{name}_proj" for name in ("gate", "up", "down")]
    norms = ["model.layers.0.input_layernorm", "model.layers.0.post_attention_layernorm", "model.norm"]
    return {
        "model.embed_tokens.weight": embedding,
        "lm_head.weight": head,
        **{f"model.layers.0.{name}.weight": np.zeros((WIDTH, WIDTH), np.float32) for name in squares},
        **{f"{name}.weight": np.ones(WIDTH, np.float32) for name in norms},
    }
