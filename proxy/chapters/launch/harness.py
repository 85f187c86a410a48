"""Running a harness in the foreground, with settings that last only as long as it does."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from chapters.errors import ChaptersError
from chapters.harnesses.base import Harness, Target

# A terminal sends these to the harness too, which may take them to mean no more than "stop this reply".
_LEFT_TO_IT = ("SIGINT", "SIGQUIT", "SIGBREAK")
_PASSED_ON = ("SIGTERM", "SIGHUP")


def check(harness: Harness) -> None:
    """Refuse, before anything is started, a harness that is missing or whose settings would be put out of force."""
    _located(harness.setup_for(Target("", "", "")).command[0])
    hidden = [path for path in harness.hides_files if Path(path).is_absolute() and Path(path).exists()]
    hidden += [f"${name}" for name in harness.hides_variables if os.environ.get(name)]
    if hidden:
        raise ChaptersError(
            f"Launching {harness.name} would put the settings in {hidden[0]} out of force. "
            f"Add to them what `chapters connect {harness.name}` prints, and use `chapters serve`."
        )


def run(harness: Harness, root: str, model: str, key: str, arguments: Sequence[str]) -> int:
    """Run the harness against the proxy at `root`, and return its exit status as a shell would give it."""
    with tempfile.TemporaryDirectory(prefix="chapters-launch-", ignore_cleanup_errors=True) as folder:
        setup = harness.setup_for(Target(root, model, folder, key))
        (program, *options), at = setup.command, harness.options_at(arguments)
        command = [_located(program), *arguments[:at], *options, *arguments[at:]]
        try:
            for name, content in setup.files.items():
                Path(folder, name).write_text(content, encoding="utf-8")
            process = subprocess.Popen(command, env={**os.environ, **setup.environment})
        except OSError as error:
            raise ChaptersError(f"Cannot run {program}: {error}") from error
        status = _wait(process)
    return 128 - status if status < 0 else status


def _located(program: str) -> str:
    found = shutil.which(program)
    if not found:
        raise ChaptersError(f"There is no `{program}` on your PATH. Install that harness first.")
    return found


def _wait(process: subprocess.Popen[bytes]) -> int:
    def pass_on(number: int, _: object) -> None:
        process.send_signal(number)

    with ExitStack() as restoring:
        for number in signal.Signals:
            if number.name in (*_LEFT_TO_IT, *_PASSED_ON):
                before = signal.signal(number, pass_on if number.name in _PASSED_ON else signal.SIG_IGN)
                restoring.callback(signal.signal, number, before)
        return process.wait()
