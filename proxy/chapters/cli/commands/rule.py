from typing import TextIO

import click

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.errors import ChaptersError
from chapters.settings import Settings
from chapters.store import rules
from chapters.store.database import Store


@click.group("rule")
def command() -> None:
    """Keep standing rules in every view of a project."""


@command.command()
@click.argument("text", required=False)
@click.option(
    "--file", type=click.File(encoding="utf-8-sig"), help="Take the text from a file, or - for standard input."
)
@click.option("--category", default="general", show_default=True)
@as_json
@with_settings
def add(settings: Settings, text: str | None, file: TextIO | None, category: str, as_json: bool) -> None:
    """Write a rule. It does nothing until it is approved."""
    if (text is None) == (file is None):
        raise ChaptersError("Give the rule either as TEXT or with --file.")
    text = _read(file) if file else text or ""
    rule = rules.add(Store(settings.store_path), settings.project, text, category, "person")
    _report(rule, as_json, f"Wrote {rule.id}. Put it in force with: chapters rule approve {rule.id}")


@command.command("list")
@as_json
@with_settings
def list_(settings: Settings, as_json: bool) -> None:
    """List the rules, with those that wait for approval."""
    listed = rules.listed(Store(settings.store_path, readonly=True), settings.project or None)
    if as_json:
        output.print_json([rule.described() for rule in listed])
        return
    columns = ["id", "state", "project", "category", "by", ">tokens", "rule"]
    by = {rule.sha: f"{rule.author} on {rule.origin}" if rule.origin else rule.author for rule in listed}
    output.print_table(
        columns, ([r.id, r.state, r.project, r.category, by[r.sha], r.tokens, _shown(r)] for r in listed)
    )


@command.command()
@click.argument("name", metavar="ID")
@as_json
@with_settings
def approve(settings: Settings, name: str, as_json: bool) -> None:
    """Put a rule in force, in new conversations and from the next continuation."""
    rule = rules.approve(Store(settings.store_path, create=False), name, settings.rules_tokens)
    _report(rule, as_json, f"Approved {rule.id}: {_shown(rule)}")


@command.command()
@click.argument("name", metavar="ID")
@as_json
@with_settings
def revoke(settings: Settings, name: str, as_json: bool) -> None:
    """Take a rule's approval away. Its file stays."""
    rule = rules.revoke(Store(settings.store_path, create=False), name)
    _report(rule, as_json, f"Revoked {rule.id}. Views drop it at their next continuation.")


def _read(file: TextIO) -> str:
    try:
        return file.read()
    except UnicodeDecodeError as error:
        raise ChaptersError(f"{file.name} is not UTF-8. Save it as that.") from error


def _shown(rule: rules.Rule) -> str:
    """Spell out invisible characters, which a model reads but the person who approves would not see."""
    return "".join(each if each.isprintable() or each in "\n\t" else f"<U+{ord(each):04X}>" for each in rule.text)


def _report(rule: rules.Rule, as_json: bool, line: str) -> None:
    if as_json:
        output.print_json(rule.described())
    else:
        output.print_line(line)
