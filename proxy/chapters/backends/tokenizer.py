"""Tokenizers that run in the proxy, for servers that cannot count. They are slow to import, so only when named."""

from collections.abc import Callable
from pathlib import Path

from chapters.errors import ChaptersError

Tokenizer = Callable[[str], int]

_TIKTOKEN = ("cl100k_base", "o200k_base", "o200k_harmony", "p50k_base", "p50k_edit", "r50k_base")


def load_tokenizer(name: str) -> Tokenizer:
    """`name` is a tiktoken encoding, or a Hugging Face name or folder."""
    try:
        return _tiktoken(name) if name in _TIKTOKEN else _transformers(name)
    except ImportError as error:
        raise ChaptersError(
            f"--tokenizer needs {error.name}. In the clone, run: pip install -e '.[tokenizers]'"
        ) from error
    except (OSError, ValueError) as error:
        raise ChaptersError(f"Cannot load the tokenizer {name!r}: {error}") from error


def _tiktoken(name: str) -> Tokenizer:
    import tiktoken

    encoding = tiktoken.get_encoding(name)
    return lambda text: len(encoding.encode_ordinary(text))


def _transformers(name: str) -> Tokenizer:
    from transformers import AutoTokenizer

    folder = Path(name).expanduser()
    tokenizer = AutoTokenizer.from_pretrained(folder if folder.is_dir() else name, trust_remote_code=False)
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False, verbose=False))
