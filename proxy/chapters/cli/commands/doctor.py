import asyncio

import click

from chapters.cli import output
from chapters.cli.options import as_json, upstream_option, with_settings
from chapters.settings import Settings


@click.command("doctor")
@upstream_option()
@click.option("--model", metavar="NAME", default="", help="[default: one that the server has loaded]")
@click.option(
    "--api-key", metavar="KEY", default="", envvar="LLAMA_API_KEY", help="[default: $LLAMA_API_KEY, or upstream_key]"
)
@click.option("--window", metavar="N", help="The context window in tokens, if the server does not say.")
@click.option("--probe", is_flag=True, help="Test the cache with real requests, which may evict a live conversation.")
@as_json
@with_settings
def command(settings: Settings, model: str, api_key: str, probe: bool, as_json: bool) -> None:
    """Check a model server, its template and its cache. Exits with 1 if a check fails."""
    from chapters.features import pace_report
    from chapters.usage.doctor import examine

    checks = asyncio.run(examine(settings, model, api_key or settings.upstream_key, probe))
    checks += pace_report.checks(settings, model)
    if as_json:
        output.print_json(checks)
    else:
        for check in checks:
            output.print_line(f"{check.verdict:<5} {check.name:<13} {check.finding}")
            if check.remedy:
                output.print_line(f"{'':<19} -> {check.remedy}")
    if any(check.verdict == "fail" for check in checks):
        raise SystemExit(1)
