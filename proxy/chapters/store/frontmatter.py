"""Files that open with frontmatter between two `---` lines: chapters, rules and shared chapters."""

from chapters.errors import ChaptersError


def join(head: bytes, body: bytes) -> bytes:
    """Return the file. `head` is YAML that ends in a newline. Rules are named by hash, so these bytes never change."""
    return b"---\n%b---\n%b" % (head, body)


def split(file: bytes) -> tuple[bytes, bytes]:
    """Return a file's frontmatter, without its last newline, and its body."""
    head, closed, body = file.partition(b"\n---\n")
    if not (closed and head.startswith(b"---\n")):
        raise ChaptersError("it has no frontmatter")
    return head[4:], body
