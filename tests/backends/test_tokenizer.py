"""`--tokenizer`, for a server that cannot count."""

import sys
from collections.abc import Callable
from pathlib import Path

import pytest
import tiktoken
from huggingface_hub import snapshot_download

from chapters.backends.tokenizer import load_tokenizer
from chapters.errors import ChaptersError
from tests.support.chat import SYSTEM, Harness, step, user
from tests.support.llama import LlamaServer
from tests.support.model import ModelServer
from tests.support.proxy import Proxy

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "def área(r):\n    return 3.14159 * r ** 2  # 面积"


@pytest.fixture(scope="module")
def folder() -> str:
    return snapshot_download(NAME, allow_patterns=["config.json", "tokenizer*", "special_tokens_map.json"])


def test_a_name_and_a_folder_count_as_llama_cpp_does(llama: LlamaServer, folder: str) -> None:
    expected = len(llama.request("/tokenize", {"content": TEXT}).json()["tokens"])

    assert load_tokenizer(NAME)(TEXT) == load_tokenizer(folder)(TEXT) == expected


def test_a_tiktoken_encoding_counts_a_special_token_as_text(monkeypatch: pytest.MonkeyPatch) -> None:
    """The real files are on a host of their own, so a vocabulary of single bytes takes their place."""
    ranks = {bytes([byte]): byte for byte in range(256)}
    encoding = tiktoken.Encoding("bytes", pat_str=r"\S+|\s+", mergeable_ranks=ranks, special_tokens={"<|end|>": 256})
    monkeypatch.setitem(tiktoken.registry.ENCODINGS, "o200k_base", encoding)

    assert load_tokenizer("o200k_base")("a <|end|>") == 9


def test_a_folder_with_no_tokenizer_is_named_in_the_error(tmp_path: Path, folder: str) -> None:
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights" / "config.json").write_bytes((Path(folder) / "config.json").read_bytes())

    for path in tmp_path, tmp_path / "missing", tmp_path / "weights":
        with pytest.raises(ChaptersError, match=path.name):
            load_tokenizer(str(path))


def test_a_missing_library_is_named_with_the_extra_that_has_it(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "tiktoken", None)

    with pytest.raises(ChaptersError, match=r"tiktoken.*pip install .*\[tokenizers\]"):
        load_tokenizer("cl100k_base")


@pytest.mark.model(window=4096, flavour="plain")
def test_the_tokenizer_sees_that_a_result_is_oversized_where_the_estimate_does_not(
    model: ModelServer, start_proxy: Callable[..., Proxy], folder: str, tmp_path: Path
) -> None:
    history = [SYSTEM, user("Check."), *step(1, "qzxjvk wqzjxq " * 220)]

    def is_deferred(name: str, *flags: str) -> bool:
        with Harness(start_proxy(model.url, "--window", 4096, *flags, store=tmp_path / name).url, model) as harness:
            return "[Stored as m3" in harness.ask(history).prompt_text

    assert is_deferred("counted", "--tokenizer", folder)
    assert not is_deferred("estimated")
