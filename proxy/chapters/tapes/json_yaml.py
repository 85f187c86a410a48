"""YAML that holds JSON values, written to be read by people.

Reading knows only YAML 1.2's scalars, so an edit such as `content: no` or `content: 2027-01-04` stays text.
"""

import json
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

_YAML = "tag:yaml.org,2002:"
_WIDTH = 1 << 30  # a folded line would move with every edit
_SURROGATE = re.compile("[\ud800-\udfff]")
# YAML writes a text that has any of these as one escaped line, and editors strip the space at its ends.
_NO_BLOCK = re.compile(r" $|\n\n\Z|[^\n -~\xa0-\u2027\u202a-\ufefe\uff00-\ufffd]", re.MULTILINE)
_SCALARS = {
    "null": ("null|Null|NULL|~|", ["n", "N", "~", ""]),
    "bool": ("true|True|TRUE|false|False|FALSE", list("tTfF")),
    "int": ("-?(?:0|[1-9][0-9]*)", list("-0123456789")),
    "float": (r"-?[0-9]+\.[0-9]*(?:[eE][-+][0-9]+)?|-?\.inf|\.nan", list("-.0123456789")),
}


@dataclass(frozen=True)
class Same:
    """A reference to values that are written elsewhere."""

    words: str


@dataclass(frozen=True)
class OneLine:
    """A mapping to write on one line, for a reader to skip."""

    mapping: dict[str, Any]


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012 (PyYAML's own registry)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise ValueError(f"the mapping at line {node.start_mark.line + 1} has a name twice")
        return mapping


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def load_all(data: bytes) -> Iterator[Any]:
    """Each document that is not empty. Raises ValueError, naming the line, for text that is not YAML."""
    try:
        yield from (document for document in yaml.load_all(data, _Loader) if document is not None)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).replace('in "<byte string>", ', "at ").split())) from error


def dump(value: object) -> bytes:
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=_WIDTH).encode()


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    if _SURROGATE.search(text):
        return dumper.represent_scalar("!json", json.dumps(text))
    if "\n" not in text.rstrip("\n"):
        return dumper.represent_scalar(f"{_YAML}str", text, '"' if "\n" in text else None)
    if _NO_BLOCK.search(text):
        return dumper.represent_sequence("!lines", text.split("\n"))
    return dumper.represent_scalar(f"{_YAML}str", text, "|")


def _list(dumper: _Dumper, items: list[object]) -> yaml.Node:
    """Numbers, such as those of an embedding, share a line."""
    are_numbers = all(isinstance(item, int | float) for item in items)
    return dumper.represent_sequence(f"{_YAML}seq", items, flow_style=are_numbers)


def _one_line(dumper: _Dumper, value: OneLine) -> yaml.Node:
    return dumper.represent_mapping(f"{_YAML}map", value.mapping, flow_style=True)


for _name, (_pattern, _first) in _SCALARS.items():
    _Loader.add_implicit_resolver(_YAML + _name, re.compile(f"(?:{_pattern})$"), _first)
_Loader.add_constructor("!same", lambda _, node: Same(node.value))
_Loader.add_constructor("!json", lambda _, node: json.loads(node.value))
_Loader.add_constructor("!lines", lambda _, node: "\n".join(line.value for line in node.value))
_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)
_Dumper.add_representer(Same, lambda dumper, same: dumper.represent_scalar("!same", same.words))
_Dumper.add_representer(OneLine, _one_line)
