"""Values in an SQL `INSERT`, which are named by their columns."""

import re
from collections.abc import Iterator

from chapters.redaction import evidence
from chapters.redaction.finding import Finding

_INSERT = re.compile(r"insert into [^\s(]{1,100}\s{0,9}\(([^()]{1,2000}+)\)\s{0,40}values")
_CELL = r"\s{0,40}+(?:'(?P<text>(?:[^'\n]|''){0,2000}+)'|[\w.:$?-]{1,60}+(?:\([^()]{0,200}+\))?)\s{0,40}+"
_NEXT_CELL = re.compile(rf"(?:(?P<row>\)?,?\s{{0,40}}+\()|,){_CELL}")


def find(text: str, lowered: str) -> Iterator[Finding]:
    for statement in _INSERT.finditer(lowered):
        columns = [column.strip().strip('"`[]') for column in statement[1].split(",")]
        cell, index = _NEXT_CELL.match(text, statement.end()), 0
        while cell:
            index = 0 if cell["row"] else index + 1
            if cell["text"] and index < len(columns) and evidence.is_secret(columns[index], cell["text"], "literal"):
                yield Finding(*cell.span("text"), "secret", cell["text"])
            cell = _NEXT_CELL.match(text, cell.end())
