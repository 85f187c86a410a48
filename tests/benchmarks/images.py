"""What images take on disk once they have left the view: `python -m tests.benchmarks.images`.

Their bytes are random, and so compress no better than a PNG's or a JPEG's.
"""

import base64
import random
import tempfile
import time
from pathlib import Path

from chapters.conversation.identity import Scope
from chapters.store import lineage
from chapters.store.database import Store
from tests.benchmarks import big_store
from tests.support.chat import says, user


def measure(root: Path, count: int, size: int) -> None:
    def on_disk() -> int:
        store.all("PRAGMA wal_checkpoint(TRUNCATE)")
        return sum(file.stat().st_size for file in root.rglob("*") if file.is_file() and file.name != "store.db-shm")

    store, pick, items = Store(root), random.Random(size), []
    for _ in range(count):
        url = f"data:image/png;base64,{base64.b64encode(pick.randbytes(size)).decode()}"
        items += [user([{"type": "image_url", "image_url": {"url": url}}]), says("Seen.")]
    empty, began = on_disk(), time.process_time()
    history = big_store.add(store, Scope("owner", "", "chat"), [*items, user("Thanks.")], chapter=len(items))
    stored = time.process_time()
    list(lineage.load(store, history.conversation).messages)
    seconds = f"{stored - began:.2f} s of CPU to store, {time.process_time() - stored:.2f} s to load"
    print(f"{count} images of {size:,} bytes: {(on_disk() - empty) / (count * size):.2f} times their size; {seconds}")


if __name__ == "__main__":
    for count, size in ((100, 20_000), (100, 200_000), (10, 5_000_000)):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder, "store"), count, size)
