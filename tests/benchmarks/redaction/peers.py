"""The redactors to compare. A scanner becomes one by replacing each value that it reports. None goes online."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from chapters.redaction import Redactor, redact, v1


def without(text: str, secrets: Iterable[str | None]) -> str:
    for secret in sorted(filter(None, set(secrets)), key=len, reverse=True):
        text = text.replace(secret, "[REDACTED]" + "\n" * secret.count("\n"))
    return text


def detect_secrets():
    from detect_secrets.core.scan import scan_file
    from detect_secrets.settings import default_settings

    def run(text):
        with tempfile.TemporaryDirectory() as folder, default_settings() as settings:
            settings.disable_filters("detect_secrets.filters.common.is_ignored_due_to_verification_policies")
            path = Path(folder, "text")
            path.write_text(text, errors="replace")
            return without(text, [found.secret_value for found in scan_file(str(path))])

    return run


def betterleaks():
    from betterleaks import scan_string

    return lambda text: without(text, [found.secret for found in scan_string(text)])


def kingfisher():
    from kingfisher_sdk import Scanner

    scanner = Scanner()
    return lambda text: without(text, [found.secret for found in scanner.scan(text) if found.visible])


def credsweeper():
    from credsweeper import CredSweeper, StringContentProvider

    sweeper = CredSweeper()

    def run(text):
        sweeper.credential_manager.set_credentials(sweeper.file_scan(StringContentProvider(text.split("\n"))))
        sweeper.post_processing(None)
        found = sweeper.credential_manager.get_credentials()
        return without(text, [line.value for each in found for line in each.line_data_list])

    return run


REDACTORS = {
    "chapters": lambda: redact,
    "publishing": lambda: lambda text: Redactor(all_vendors=True).text(text),
    "v1": lambda: v1.redact,
    "detect-secrets": detect_secrets,
    "betterleaks": betterleaks,
    "kingfisher": kingfisher,
    "credsweeper": credsweeper,
}
