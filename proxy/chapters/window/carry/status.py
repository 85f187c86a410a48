"""Where the work stands: the plan, the files, the commits, and how each command last came out."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from chapters.conversation import activity, plans, shell
from chapters.window import quoting, terminal, wording
from chapters.window.carry.work import Use, Work, normal, touches
from chapters.window.segmentation import one_line

_COUNT = re.compile(r"(?<![\w.:/-])\d+ ?[^\W\d_]{2,}|(?<![^\W\d_])[^\W\d_]{3,}(?:: ?\d+\b(?![.:])| \d+$)")
_JOB_ID = re.compile(r"\b(?=[a-z]*\d)[a-z0-9]{6,}\b")
_COMMITS, _CHECKS, _RUNS = 8, 4, 7
_LOOKED_AT = 60  # runs
_HALF_LIFE = 40  # messages for which a run that is no check stays listed
_LAST_LINES, _ENDING = 12, 8000  # lines and characters of an output


@dataclass(frozen=True)
class _Run:
    """A command that did more than look at files. `subject` is its main program's words, without options."""

    use: Use
    subject: tuple[str, ...]
    is_check: bool
    folder: str

    def may_share_folder(self, other: "_Run") -> bool:
        """A shell stays where it was, so only two commands that each name a folder can be told apart."""
        return not (self.folder and other.folder) or self.folder == other.folder


def plan(work: Work, tokens: int) -> str:
    """The open items of the latest plan."""
    latest = plans.latest_plan((use.reply, use.call, use.result) for use in work.uses if work.may_carry(use.reply))
    left = [item for item in latest.items.values() if not item.is_finished]
    if not left:
        return ""
    each = max(80, 3 * tokens // len(left))
    lines = [quoting.inline(f"- [{item.status or ' '}] {one_line(item.title, each)}") for item in left]
    done = len(latest.items) - len(left)
    heading = wording.PLAN.format(number=latest.number) + (f" {wording.PLAN_DONE.format(count=done)}" if done else "")
    return _listed(heading, work.counter.take(lines, tokens))


def progress(work: Work, shown: Collection[int], tokens: int) -> str:
    """What has been done, bar the calls of the replies in `shown`, which the model can see for itself."""
    uses = [use for use in work.uses if work.may_carry(use.reply)]
    hidden = [use for use in uses if use.reply not in shown and (use.reply < work.newest or not shown)]
    removed = _removed(uses)
    changed = [
        path for path in _latest_last(path for use in hidden for path in use.writes.paths) if path not in removed
    ]
    read = _latest_last(use.action.paths[0] for use in hidden if use.action.reads and not use.failed)
    only_read = [path for path in read if path not in {*changed, *removed}]
    removed_list = _files(wording.REMOVED, removed, tokens // 8, work)
    tokens -= work.counter.text(removed_list)
    commits = _listed(wording.COMMITS, _newest_that_fit(_commits(hidden)[-_COMMITS:], tokens // 5, work))
    tokens -= work.counter.text(commits)
    for_runs = max(tokens // 3, tokens - work.counter.text(", ".join(changed + only_read)) - 15)
    runs = _listed(wording.COMMANDS, _newest_that_fit(_runs(work, uses, set(hidden)), for_runs, work))
    tokens -= work.counter.text(runs)
    changed_list = _files(wording.CHANGED, changed, tokens * 2 // 3 if only_read else tokens, work)
    read_list = _files(wording.READ, only_read, tokens - work.counter.text(changed_list), work)
    return "\n".join(filter(None, (read_list, changed_list, removed_list, commits, runs)))


def _removed(uses: Iterable[Use]) -> list[str]:
    """The files and folders that were removed without a complaint, and not written to since."""
    gone: list[str] = []
    for use in uses:
        for written in use.writes.paths:
            gone = [path for path in gone if not touches(shell.Writes((path,)), written)]
        gone += (path for path in use.writes.removed if path not in use.failure)
    return gone


def _commits(uses: Iterable[Use]) -> list[str]:
    made = (use for use in uses if "commit" in use.action.command)
    return [
        quoting.inline(f"- m{use.number} {one_line(line, 160)}")
        for use in made
        for line in activity.commits_in(use.result.text)
    ]


def _runs(work: Work, uses: Sequence[Use], hidden: Collection[Use]) -> list[str]:
    """The latest run of each check, and of a few other programs, unless later work has overtaken it."""
    last_change = max((use.number for use in uses if use.writes.paths), default=0)
    runs = list(islice(_runs_backwards(uses), _LOOKED_AT))
    boilerplate = _lines_in_many(run.use for run in runs)
    has_folders = len({run.folder for run in runs} - {""}) > 1
    seen: list[_Run] = []
    checks: list[_Run] = []
    lines = []
    for run in runs:
        use = run.use
        # A run of a whole suite overtakes one of a part, and a failure is history once a check passes after an edit.
        subjects = (later.subject for later in seen if run.may_share_folder(later))
        is_overtaken = any(run.subject[: len(subject)] == subject for subject in subjects)
        passed = (later.use for later in checks if not later.use.failed and run.may_share_folder(later))
        was_mended = use.failed and any(_edited_between(use, later, uses) for later in passed)
        is_wanted = len(checks) < _CHECKS if run.is_check else work.recency(use.number, _HALF_LIFE) > 0.5
        if is_wanted and not (is_overtaken or was_mended or _was_handed_on(use, work)):
            if run.is_check:
                checks.append(run)
            if use in hidden:
                edited_since = (run.is_check or use.failed) and use.number < last_change
                lines.append(_run_line(use, edited_since, has_folders, boilerplate))
        seen.append(run)
    return lines[:_RUNS][::-1]


def _runs_backwards(uses: Sequence[Use]) -> Iterator[_Run]:
    for use in reversed(uses):
        programs = shell.programs_of(use.action.command) if use.action.command else []
        check = next(filter(shell.is_check, programs), None)
        # Commits and changes to files have lists of their own, but a check counts whatever else came with it.
        if programs and not activity.commits_in(use.result.text) and (check or not use.writes.paths):
            subject = tuple(word for word in check or programs[0] if not word.startswith("-"))
            yield _Run(use, subject, bool(check), use.action.folder and normal(use.action.folder))


def _was_handed_on(use: Use, work: Work) -> bool:
    """Whether a command only answered with the id of a job, by which the agent or the harness then followed it up."""
    if len(use.result.text) > 400 or use.failed:
        return False
    ids = set(_JOB_ID.findall(use.result.text)) - set(_JOB_ID.findall(use.call.arguments))
    later = work.messages[use.number : use.number + 100] if ids else ()
    texts = (text for one in later for text in (one.text[:1000] * one.in_user_role, *(c.arguments for c in one.calls)))
    return any(name in text for text in texts for name in ids)


def _edited_between(earlier: Use, later: Use, uses: Sequence[Use]) -> bool:
    return any(earlier.number < use.number < later.number and use.writes.paths for use in uses)


def _run_line(use: Use, edited_since: bool, with_folder: bool, boilerplate: Collection[str]) -> str:
    when = f"m{use.number}, {wording.BEFORE_EDITS}" if edited_since else f"m{use.number}"
    outcome = " | ".join(_outcome(use.result.text, boilerplate)) or wording.NO_OUTPUT
    where = f" {wording.UNDER.format(folder=use.action.folder)}" if with_folder and use.action.folder else ""
    return quoting.inline(f"- `{one_line(use.action.command, 140)}`{where} ({when}): {outcome}")


def _outcome(output: str, boilerplate: Collection[str]) -> list[str]:
    """The lines that say how a command came out: its last error, and its totals or else its last line."""
    lines = _last_lines(output)
    telling = [line for line in lines if line not in boilerplate] or lines
    counted = [line for line in lines if len(_COUNT.findall(line)) > 1 or (_COUNT.search(line) and len(line) < 50)]
    totals = counted[-2:] if any(len(line) > 20 for line in counted) else counted[-6:] or telling[-1:]
    errors = [line for _, line in activity.error_lines(terminal.without_terminal_noise(output[-_ENDING:]))]
    return [one_line(line, 160) for line in dict.fromkeys([*errors[-1:], *totals])]


def _last_lines(output: str) -> list[str]:
    lines = (line.strip(" \t\r=-") for line in terminal.without_terminal_noise(output[-_ENDING:]).split("\n"))
    return [line for line in lines if any(map(str.isalnum, line))][-_LAST_LINES:]


def _lines_in_many(uses: Iterable[Use]) -> set[str]:
    """What several different commands end with, such as a shell's own footer."""
    endings = {use.action.command: use.result.text for use in uses}
    counts = Counter(line for output in endings.values() for line in set(_last_lines(output)))
    return {line for line, count in counts.items() if count > 2}


def _files(heading: str, paths: Sequence[str], tokens: int, work: Work) -> str:
    """Whole paths if they all fit. Otherwise their common folder is written once, and the oldest are only counted."""
    names = list(map(quoting.inline, paths))
    if work.counter.text(f"{heading} {', '.join(names)}") > tokens:
        root = _common_folder(names)
        heading += f" {wording.UNDER.format(folder=root)}" if root else ""
        names = _newest_that_fit(
            [name.removeprefix(root) for name in names], tokens - work.counter.text(heading) - 5, work
        )
    more = f" {wording.MORE_FILES.format(count=len(paths) - len(names))}" if len(names) < len(paths) else ""
    return f"{heading} {', '.join(names)}{more}" if names else ""


def _common_folder(paths: Sequence[str]) -> str:
    """The deepest folder that holds most of the paths, if the others can still be told by their leading slash."""
    folders = Counter(path[: at + 1] for path in paths for at, letter in enumerate(path) if letter == "/" and at)
    shared = [folder for folder, count in folders.items() if count >= max(2, 0.7 * len(paths))]
    return max(
        (folder for folder in shared if all(path.startswith((folder, "/")) for path in paths)), key=len, default=""
    )


def _latest_last(paths: Iterable[str]) -> list[str]:
    """Each file once, as it was last written."""
    by_file = {normal(path): path for path in reversed(list(paths))}
    return list(reversed(by_file.values()))


def _newest_that_fit(lines: list[str], tokens: int, work: Work) -> list[str]:
    return work.counter.take(reversed(lines), tokens)[::-1]


def _listed(heading: str, lines: Sequence[str]) -> str:
    return "\n".join([heading, *lines]) if lines else ""
