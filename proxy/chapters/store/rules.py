"""Rules: write-once Markdown files that reach a model only once a person has approved them on this machine.

Approval is tied to the file's hash, so a rule that has been altered since is not in force. Nothing that a
conversation can reach calls `approve`, because tool output can forge both chat text and tool calls.
"""

import re
import time
from dataclasses import asdict, dataclass

from chapters import codec
from chapters.conversation.weight import weigh
from chapters.errors import ChaptersError
from chapters.store import artifacts, blobs, frontmatter
from chapters.store.database import Store

FORMAT = 1
LONGEST = 8000  # characters
_CATEGORY = r"[^\W_][\w-]{0,31}"
_FILE = re.compile(
    rf'---\nformat: {FORMAT}\nproject: "(?P<project>[\w.-]*)"\ncategory: "(?P<category>{_CATEGORY})"\n'
    r'author: "(?P<author>person|model)"\n---\n(?P<text>.+)\n',
    re.S,
)


@dataclass(frozen=True)
class Rule:
    """A stored rule. `origin` names the machine that it came from, and is empty for this one."""

    sha: str
    project: str
    category: str
    author: str
    text: str
    origin: str
    approved: bool
    intact: bool
    revoked: bool

    @property
    def id(self) -> str:
        return self.sha[:8]

    @property
    def path(self) -> str:
        return rule_path(self.sha)

    @property
    def tokens(self) -> int:
        return weigh(self.text) + 4

    @property
    def state(self) -> str:
        if not self.intact:
            return "altered"
        return "approved" if self.approved else "revoked" if self.revoked else "waiting"

    def described(self) -> codec.Json:
        return {"id": self.id, "state": self.state, "tokens": self.tokens, "path": self.path, **asdict(self)}


def rule_path(sha: str) -> str:
    return f"rules/{sha}.md"


def add(store: Store, project: str, text: str, category: str, author: str, origin: str = "") -> Rule:
    """Write a rule, unapproved. `author` is person or model. The same rule again is the same file."""
    text = "\n".join(codec.printable(text).splitlines()).strip()
    if not 0 < len(text) <= LONGEST:
        raise ChaptersError(f"A rule has 1 to {LONGEST:,} characters; this one has {len(text):,}.")
    if not re.fullmatch(_CATEGORY, category):
        raise ChaptersError(f"A category is one word of up to 32 letters, digits, '_' or '-', not {category[:40]!r}.")
    head = f'format: {FORMAT}\nproject: "{project}"\ncategory: "{category}"\nauthor: "{author}"\n'
    data = frontmatter.join(head.encode(), f"{text}\n".encode())
    sha = codec.sha256(data)
    with store.transaction() as connection:
        if not artifacts.is_intact(store, rule_path(sha), sha):
            store.write_file(rule_path(sha), data)
            # Altering or deleting the file may have been meant to end the rule.
            connection.execute("UPDATE rules SET approved = NULL WHERE sha = ?", [sha])
        blobs.put(store, data, sha)
        row = [sha, project, origin, time.time()]
        connection.execute("INSERT OR IGNORE INTO rules VALUES (?, ?, ?, ?, NULL, 0)", row)
    return find(store, sha)


def fields_of(data: bytes) -> dict[str, str]:
    """The project, category, author and text in a rule's file."""
    match = _FILE.fullmatch(data.decode(errors="replace"))
    if not match:
        raise ChaptersError(f"That is not a rule file in format {FORMAT}.")
    return match.groupdict()


def listed(store: Store, project: str | None = None) -> list[Rule]:
    """One project's rules, or else all, oldest first."""
    return _select(store, "?1 IS NULL OR project = ?1", project)


def in_force(store: Store, project: str) -> list[Rule]:
    return [rule for rule in _select(store, "project = ? AND approved", project) if rule.intact]


def find(store: Store, prefix: str) -> Rule:
    found = _select(store, "sha BETWEEN ?1 AND ?1 || 'g'", prefix) if re.fullmatch("[0-9a-f]{4,64}", prefix) else []
    if len(found) != 1:
        raise ChaptersError(f"No single rule has the id {prefix[:64]!r}. `chapters rule list` shows them.", 404)
    return found[0]


def approve(store: Store, prefix: str, budget: int) -> Rule:
    with store.transaction() as connection:
        rule = find(store, prefix)
        if not rule.intact:
            raise ChaptersError(f"{rule.path} has been altered since it was written. Add the text that you want again.")
        together = [*(other for other in in_force(store, rule.project) if other.sha != rule.sha), rule]
        total = sum(each.tokens for each in together)
        if total > budget:
            sizes = ", ".join(f"{each.id} {each.tokens:,}" for each in together)
            raise ChaptersError(
                f"The rules would take about {total:,} tokens of every view ({sizes}), and rules_tokens is "
                f"{budget:,}. Revoke one, or raise rules_tokens."
            )
        connection.execute("UPDATE rules SET approved = ?, revoked = 0 WHERE sha = ?", [time.time(), rule.sha])
    return find(store, rule.sha)


def revoke(store: Store, prefix: str) -> Rule:
    with store.transaction() as connection:
        connection.execute("UPDATE rules SET approved = NULL, revoked = 1 WHERE sha = ?", [find(store, prefix).sha])
    return find(store, prefix)


def _select(store: Store, where: str, value: str | None) -> list[Rule]:
    return [
        Rule(
            sha=row["sha"],
            origin=row["origin"],
            approved=row["approved"] is not None,
            revoked=bool(row["revoked"]),
            intact=artifacts.is_intact(store, rule_path(row["sha"]), row["sha"]),
            **fields_of(blobs.get(store, row["sha"])),
        )
        for row in store.all(f"SELECT * FROM rules WHERE {where} ORDER BY created", [value])
    ]
