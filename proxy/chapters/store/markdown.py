"""Messages as Markdown, word for word. This is what a chapter file holds."""

from collections.abc import Sequence

from chapters import codec
from chapters.codec import Json
from chapters.conversation import habits
from chapters.conversation.message import Message
from chapters.store import frontmatter
from chapters.window.quoting import fenced
from chapters.window.segmentation import INLINE_TOKENS
from chapters.window.view import Artifact, Chapter

FORMAT = 2
# Where a citation leads, as a pattern whose group is the hash.
TARGET = r"\((?:\.\./\.\./artifacts/\w\w/|sha256:)([0-9a-f]{64})\)"


def chapter_body(messages: Sequence[Message], chapter: Chapter) -> tuple[str, list[Artifact]]:
    """The text, and the artifacts that it cites."""
    sections: list[str] = []
    cited: list[Artifact] = []
    for number, message in enumerate(messages[chapter.first - 1 : chapter.last], chapter.first):
        artifacts = [Artifact(number, media) for media in message.media]
        text = fenced(message.text) if habits.is_output(message) else message.text
        if number in chapter.inline or (habits.is_output(message) and message.weight > INLINE_TOKENS):
            artifacts.insert(0, Artifact(number, message.text))
            text = text if number in chapter.inline else ""
        parts = [
            f"## m{number} {message.role}" + (f" ({message.call_id})" if message.call_id else ""),
            f"Reasoning:\n\n{fenced(message.reasoning)}" if message.reasoning else "",
            text,
            *map(_citation, artifacts),
            *(f"Call {call.id}:\n\n{fenced(call.readable())}" for call in message.calls),
        ]
        sections.append("\n\n".join(filter(None, parts)))
        cited += artifacts
    return "\n\n".join(sections) + "\n", cited


def with_frontmatter(fields: Json, body: str) -> bytes:
    """Return a chapter's file. Its `sha256` covers the body: every byte after the line that closes the frontmatter."""
    import yaml  # slow to import, and many runs never write a chapter

    data = codec.encode(body)
    fields = {"format": FORMAT, **fields, "sha256": codec.sha256(data)}
    head = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, default_flow_style=None, width=1000)
    return frontmatter.join(head.encode(), data)


def _citation(artifact: Artifact) -> str:
    size = f"{artifact.content.count(chr(10)) + 1:,} lines" if isinstance(artifact.content, str) else artifact.mime
    target = f"../../{artifact.path}" if artifact.has_file else f"sha256:{artifact.sha}"
    return f"[Artifact {artifact.id}, {size}]({target})"
