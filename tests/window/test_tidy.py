"""Tidying saves tokens, and leaves alone any text whose meaning it could change."""

import pytest

from chapters.window import tidy
from chapters.window.terminal import without_terminal_noise

CODE = [line for n in range(20) for line in (f"def part_{n}(rows):", f"    return rows[{n}]", "")]


def red(text):
    return f"\x1b[31m{text}\x1b[m"


def green(text):
    return f"\x1b[32m{text}\x1b[m"


@pytest.mark.parametrize(
    "rows",
    [
        [f"{100_001 + n}\t{'' if n == 7 else 'paid'}" for n in range(60)],
        [f"{n}\t{'paid' if n % 3 else ''}" for n in range(1, 60)],
        [f"{n}\t{'' if n % 3 else 'Ann'}\tpaid" + "\tlate" * (n % 2) for n in range(1, 60)],
        [f"{n}\t{n * 3.5:6.1f}" for n in range(1, 60)],
        [f"{n:4}\tbolt" for n in range(1, 60)],
        ["    id\tpart", *(f"{n:6}\tbolt" for n in range(1, 60))],
        [f"{n}|{'' if n % 3 else '  Ann'}|paid" for n in range(1, 60)],
    ],
)
def test_a_column_of_ids_is_not_taken_for_line_numbers(rows):
    table = "\n".join(rows)
    assert tidy.with_fewer_numbers(table) == tidy.unnumbered(table) == table
    assert tidy.bare_lines(table) == rows


@pytest.mark.parametrize("gutter", ["{:6}\t", "{}\t", "{:4}→"])
def test_numbered_code_keeps_every_tenth_number(gutter):
    listing = "\n".join(gutter.format(number) + line for number, line in enumerate(CODE, 1))
    assert tidy.bare_lines(listing) == CODE
    assert tidy.with_fewer_numbers(listing).split("\n")[8:11] == [CODE[8], gutter.format(10) + CODE[9], CODE[10]]


def test_a_numbered_table_keeps_all_its_numbers():
    listing = "\n".join(f"{number:6}\t{number + 500}\tpaid" for number in range(1, 60))
    assert tidy.with_fewer_numbers(listing) == listing


def test_rows_with_other_ids_are_no_repeat():
    old, new = ("\n".join(f"{first + n}\tpaid in full by card" for n in range(60)) for first in (1, 501))
    assert tidy.without_repeats(new, [("m1", old)], tidy.bare_lines) == new


@pytest.mark.parametrize(
    "text",
    [
        f"timeout = {red(10)}{green(25)}",
        "\n".join([f"use the {red('old')} {green('new')} key"] * 5),
        f"@@ -1 +1 @@\ndo {red('not')} retry",
        "do \x1b[9mnot\x1b[0m retry",
        "\n".join(f"{(red if n % 2 else green)(f'node{n}')} 12 ms" for n in range(9)),
        "10\x1b[5C25",
        "id,name\r1,Ann\r2,Bob\r3,Cy\r",
        "\r".join(f"row {n},{n}%" for n in range(50)),
        "\r".join(f"Ann paid on {n}/10/2026" for n in range(1, 20)),
        "\r".join(f"share of voters {n * 37 % 100}%" for n in range(50)),
        "First line.\rSecond line.\rThird line.\nFourth line.",
    ],
)
def test_colour_and_carriage_returns_stay_where_they_mean_something(text):
    assert without_terminal_noise(text) == text


@pytest.mark.parametrize(
    ("drawn", "left"),
    [
        (f"\x1b[1mBuild\x1b[0m {red('failed')}\x1b[K", "Build failed"),
        (f"@@ -1 +1 @@\n{red('-a = 10')}\n{green('+')}{green('a = 25')}", "@@ -1 +1 @@\n-a = 10\n+a = 25"),
        (f"a {green('PASSED')}\nb {red('FAILED')}\n" * 3, "a PASSED\nb FAILED\n" * 3),
        ("".join(f"\rReceiving objects: {n}% ({n}/100)" for n in range(101)), "Receiving objects: 100% (100/100)"),
        ("".join(f"\x1b[2K\x1b[1G[{'#' * n:9}] {n}/9" for n in range(10)) + "\nok", "[#########] 9/9\nok"),
        ("\r".join(f"{glyph} Linking" for glyph in "⠋⠙⠹⠸"), "⠸ Linking"),
    ],
)
def test_decoration_and_earlier_drawings_go(drawn, left):
    assert without_terminal_noise(drawn) == left
