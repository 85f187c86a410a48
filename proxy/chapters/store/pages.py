"""Zeroing the unused bytes of a database file in place: `python pages.py FILE [--read]`.

SQLite's `secure_delete` zeroes a row that is deleted, but not the copies that it left behind when it moved between
pages. Those lie between a page's cell pointers and its cells (https://sqlite.org/fileformat2.html, section 1.6).
SQLite never reads these bytes, so writing them harms neither a reader nor, if it is cut short, the file.

The caller holds the write lock, with the log empty. This runs in a process of its own, because closing a file drops
every POSIX lock that its process has on it, SQLite's among them.
"""

import mmap
import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}  # by the first byte of each kind of b-tree page
_LOCK_OFFSET = 1 << 30  # of the page that SQLite uses only for locking, and that Windows lets no one read
# Other pages start with a page number. In a file with fewer pages than this, its first byte is 0 or 1.
_MOST_PAGES = 1 << 25


def zero_unused(path: Path) -> None:
    """Writers wait for this, so the file is mapped: of most pages in a large store, only the first byte is needed."""
    with path.open("r+b", buffering=0) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for offset, page in _tree_pages(content):
            start, end = _gap(page)
            if page.count(0, start, end) < end - start:
                file.seek(offset + start)
                file.write(bytes(end - start))
        os.fsync(file.fileno())


def _tree_pages(content: mmap.mmap) -> Iterator[tuple[int, bytes]]:
    """Every b-tree page with its offset, but for the first, which holds only the schema."""
    size = int.from_bytes(content[16:18])
    has_pointer_maps = any(content[52:56])  # auto_vacuum's pages, which could pass for b-tree pages
    if size < 512 or has_pointer_maps or len(content) // size >= _MOST_PAGES:
        sys.exit("its pages are not laid out as the proxy makes them")
    for offset in range(size, len(content), size):
        if offset != _LOCK_OFFSET and content[offset] in _HEADER_SIZES:
            yield offset, content[offset : offset + size]


def _gap(page: bytes) -> tuple[int, int]:
    """Where a b-tree page's unallocated bytes start and end."""
    cells, content = struct.unpack_from(">HH", page, 3)
    start = _HEADER_SIZES[page[0]] + 2 * cells
    return (start, content) if start <= content <= len(page) else (0, 0)


def read_through(path: Path) -> None:
    """Bring the file into the system's cache. This needs no lock."""
    with path.open("rb", buffering=0) as file:
        while file.read(1 << 20):
            pass


if __name__ == "__main__":
    (read_through if "--read" in sys.argv[2:] else zero_unused)(Path(sys.argv[1]))
