"""Cline, and its fork Roo Code."""

from chapters.harnesses.base import Harness, tag

HARNESS = Harness(
    name="cline",
    blocks=(tag("environment_details"),),
    output_patterns=(r"\[\w+( for [^\n]{1,300})?\] Result:",),
)
