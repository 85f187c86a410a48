"""Misses and false alarms of the redactor: `python -m tests.benchmarks.redaction --help`."""

import gzip
import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from chapters import codec
from tests.benchmarks.redaction import samples
from tests.benchmarks.redaction.peers import REDACTORS

Redact = Callable[[str], str]
FOLDER = click.Path(exists=True, path_type=Path)
SOURCE = {".py", ".pyi", ".js", ".mjs", ".cjs", ".ts", ".h", ".c", ".go", ".rs", ".java", ".rb", ".php", ".sh"}


def report_misses(title: str, redact: Redact, forms: list[str], times: int, show: bool) -> None:
    """A secret is missed if any eight characters of it are left in a row."""
    made = samples.filled(forms, times, seed=1)
    missed = []
    for sample in made:
        clean = redact(sample.text)
        parts = (sample.secret[start : start + 8] for start in range(len(sample.secret) - 7))
        if any(part in clean and part not in sample.form for part in parts):
            missed.append(sample)
    print(f"{title}: missed {len(missed)} of {len(made)} ({len(missed) / len(made):.1%}), in {len(forms)} forms")
    examples = {sample.form: sample for sample in missed}
    for form, count in Counter(sample.form for sample in missed).most_common() if show else ():
        line = next(line for line in form.split("\n") if "§" in line)
        print(f"  {count} {line.strip()[:150]}  <- {examples[form].secret}")


def report_changes(title: str, redact: Redact, texts: Iterator[str], show: bool) -> None:
    lines = changed = size = 0
    seconds = 0.0
    for text in texts:
        start = time.process_time()
        clean = redact(text)
        seconds += time.process_time() - start
        pairs = [pair for pair in zip(text.split("\n"), clean.split("\n"), strict=True) if pair[0] != pair[1]]
        lines, changed, size = lines + text.count("\n") + 1, changed + len(pairs), size + len(text)
        for before, after in pairs if show else ():
            start = max(0, after.find("[REDACTED") - 60)
            print(f"  {before[start : start + 130].strip()!a}")
    rate = f"{changed / lines * 10_000:.2f} in 10,000"
    print(f"{title}: changed {changed} of {lines:,} lines ({rate}), {size / seconds / 1e6:.2f} MB/s")


def sources(folder: Path, every: int) -> Iterator[str]:
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix in SOURCE and path.is_file()]
    return (path.read_text(errors="replace") for path in paths[::every])


def strings(folder: Path) -> Iterator[str]:
    for path in sorted(folder.glob("*.json.gz")):
        found: list[str] = []
        codec.map_strings(json.loads(gzip.decompress(path.read_bytes())), found.append)
        yield from found


@click.command()
@click.option("--redactor", type=click.Choice(list(REDACTORS)), default="chapters", help="Peers must be installed.")
@click.option("--written", is_flag=True, help="Count misses on held_out.txt.")
@click.option("--docs", type=FOLDER, multiple=True, help="Count misses on the code examples in this Markdown.")
@click.option("--code", type=FOLDER, multiple=True, help="Count the changed lines of this source code.")
@click.option("--transcripts", type=FOLDER, help="Count the changed lines of these *.json.gz files.")
@click.option("--times", default=10, help="Secrets to try in each form.")
@click.option("--every", default=1, help="Read only every Nth source file.")
@click.option("--show", is_flag=True, help="Print each miss and changed line.")
def main(redactor, written, docs, code, transcripts, times, every, show):
    redact = REDACTORS[redactor]()
    if written:
        report_misses("written", redact, samples.written(), times, show)
    for folder in docs:
        report_misses(folder.name, redact, samples.documented([folder]), times, show)
    for folder in code:
        report_changes(folder.name, redact, sources(folder, every), show)
    if transcripts:
        report_changes("transcripts", redact, strings(transcripts), show)


if __name__ == "__main__":
    main()
