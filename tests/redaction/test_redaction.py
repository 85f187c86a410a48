"""What the redactor removes, and what it leaves."""

import base64
import json
import re
import subprocess
import sys
from pathlib import Path
from random import Random
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import chapters
from chapters.redaction import Redactor, is_credential, redact, redact_json, secrets_in
from tests.redaction.examples import BEGIN, DUMMIES, END, FORMS, KEY_LINES, ORDINARY, PLACES, RANDOM, TOKENS


@pytest.mark.parametrize("token", TOKENS)
def test_a_known_format_goes_wherever_it_stands(token):
    assert redact(f"Use {token}, please.").startswith("Use [REDACTED:")
    assert redact(f"Use {token}, please.").endswith("], please.")
    assert token[-12:] not in redact(json.dumps(f"first\n{token}"))


@pytest.mark.parametrize(("place", "secret"), PLACES)
def test_only_the_value_goes(place, secret):
    before, after = place.format("\0").split("\0")
    redacted = redact(place.format(secret))
    assert redacted in [f"{before}[REDACTED:{kind}]{after}" for kind in ("secret", "password", "token")]
    assert redact(redacted) == redacted


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("secret", [RANDOM, "Walnut1987!", "AmberFalconRiver", "lunarwalnut", "k9#Tq_4^zLw2"])
def test_any_password_goes_from_code_settings_commands_and_sql(form, secret):
    text, expected = form.replace("§", secret), form.replace("§", "[REDACTED]")
    assert re.sub(r"(?<=REDACTED):[a-z-]+", "", redact(text)) == expected
    assert secret not in redact(json.dumps({"output": f"first\n{text}\nlast"}))


@pytest.mark.parametrize("text", ORDINARY + DUMMIES)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_escaped_json_stays_json():
    text = json.dumps({"content": 'A=1\nDB_PASSWORD=swordfish\n{"secret": "hunter2"}\nB=2'})
    expected = 'A=1\nDB_PASSWORD=[REDACTED:secret]\n{"secret": "[REDACTED:secret]"}\nB=2'
    assert json.loads(redact(text)) == {"content": expected}


@pytest.mark.parametrize("joint", ["\n", "\r\n", "\\n", "\n    7\t"])
def test_a_private_key_goes_and_lines_keep_their_numbers(joint):
    text = joint.join(["before", BEGIN, *KEY_LINES, END, "after"])
    redacted = redact(text)
    assert not any(line in redacted for line in KEY_LINES)
    assert redacted.count("\n") == text.count("\n")
    assert redacted.startswith("before") and redacted.endswith("after")


@pytest.mark.parametrize("lines", [[BEGIN, *KEY_LINES[:2]], [*KEY_LINES[:2], END]])
def test_either_end_of_a_private_key_goes(lines):
    assert redact("\n".join(lines)).count("[REDACTED:private-key]") == 2


def test_a_marker_says_nothing_of_the_secret():
    assert redact("PASSWORD=1234") == redact("PASSWORD=a-much-longer-one")


def test_decoded_json_and_known_secrets():
    value = {"password": "x y", "list": ["it is opensesame"], "count": 3, "properties": {"secret": {"type": "string"}}}
    assert redact_json(value, ["opensesame"]) == value | {
        "password": "[REDACTED:secret]",
        "list": ["it is [REDACTED:api-key]"],
    }


PIECES = [
    *TOKENS[:4],
    *KEY_LINES,
    BEGIN,
    END,
    "PASSWORD",
    "token",
    "://",
    "Bearer ",
    "\\n",
    "a1",
    *"=:@\"' \n,[]\ud800",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_redacting_twice_changes_nothing(text):
    once = redact(text)
    assert redact(once) == once
    assert once.count("\n") == text.count("\n")


def test_json_in_a_string_is_redacted_as_if_decoded():
    values = {"path": ".env", "content": 'é\nTOKEN_SECRET="a\\"b"\n', "password": "x", "lines": [1, "two"]}
    assert redact_json(json.dumps(values, ensure_ascii=False)) == json.dumps(redact_json(values), ensure_ascii=False)
    assert redact_json(values)["content"] == 'é\nTOKEN_SECRET="[REDACTED:secret]"\n'


@pytest.mark.parametrize("text", ["\x1b[32m§\x1b[0m", "token\x1b[1;31m§", "\\u001b[32m§\\u001b[0m"])
def test_colour_codes_hide_nothing_and_stay(text):
    assert redact(text.replace("§", TOKENS[3])) == text.replace("§", "[REDACTED:github-token]")


def test_a_key_that_grep_coloured_in_part_goes_whole():
    assert redact(f"a \x1b[01;31m\x1b[Kghp_\x1b[m\x1b[K{RANDOM} b") == "a \x1b[01;31m\x1b[K[REDACTED:github-token] b"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
@pytest.mark.parametrize("inner", [TOKENS[3], "\n".join([BEGIN, *KEY_LINES, END]), "A=1\n" * 40 + "PASSWORD=swordfish"])
def test_base64_goes_if_it_holds_a_secret(encode, inner):
    text = f"blob {encode(inner.encode()).decode()}\nafter"
    assert re.fullmatch(r"blob \[REDACTED:[a-z-]+\]\n+after", redact(text))
    assert redact(text).count("\n") == text.count("\n")


def test_base64_of_anything_else_stays():
    for data in (b"Nothing to see in this sentence.", Random(1).randbytes(500_000)):
        text = base64.b64encode(data).decode()
        assert redact(text) == text


def test_a_value_found_once_goes_wherever_it_stands():
    secret = "p@ss/Walnut7"
    encoded = base64.b64encode(f"ann:{secret}".encode()).decode()
    text = f"tried {secret}, then {quote(secret, safe='')} and {encoded}\nDB_PASSWORD={secret}"
    assert redact(text) == "tried §, then § and §\nDB_PASSWORD=§".replace("§", "[REDACTED:secret]")


def test_a_value_found_in_base64_goes_in_the_clear():
    text = f"password: {base64.b64encode(b'swordfish').decode()}\nlogged in with swordfish"
    assert redact(text) == "password: [REDACTED:secret]\nlogged in with [REDACTED:secret]"


def test_a_common_word_goes_only_where_it_is_the_password():
    assert redact("PASSWORD=postgres\nimage: postgres") == "PASSWORD=[REDACTED:secret]\nimage: postgres"


def test_a_value_goes_from_every_string_of_a_json_value():
    value = ["try swordfish", json.dumps({"say": "swordfish"}), {"name": "DB_PASSWORD", "value": "swordfish"}]
    assert redact_json(value) == json.loads(json.dumps(value).replace("swordfish", "[REDACTED:secret]"))
    assert secrets_in(value) == {"swordfish": "secret"}


def test_a_redactor_remembers_and_counts():
    redactor = Redactor()
    assert redactor.text("try swordfish") == "try swordfish" and not redactor.removed
    redactor.learn(f"PASSWORD=swordfish {TOKENS[3]}")
    assert not redactor.removed
    assert redactor.json(["try swordfish", "SECRET=walnut77"]) == ["try [REDACTED:secret]", "SECRET=[REDACTED:secret]"]
    assert redactor.removed == {"secret": 2}


def test_kept_values_stay_even_if_known():
    text = f"PASSWORD=swordfish\n{TOKENS[3]}\npostgres://ann:walnut77@db"
    keep = ["swordfish", TOKENS[3], "postgres://ann:walnut77@db"]
    assert redact(f"{text}\n{TOKENS[0]}", ["swordfish"], keep) == f"{text}\n[REDACTED:api-key]"


@pytest.mark.parametrize("password", ["secret123", "hunter2", "supersecret", "postgres", "Password123!", "12345678"])
def test_guessable_passwords_stay_only_on_request(password):
    text = f'login(password="{password}")'
    assert Redactor(keep_guessable=True).text(f"{text} SECRET=walnut77") == f"{text} SECRET=[REDACTED:secret]"
    assert redact(text) == 'login(password="[REDACTED:secret]")'


def test_a_callers_key_is_told_from_a_dummy():
    dummies = "llama.cpp none sk-no-key-required EMPTY ollama lm-studio not-needed sk-1234 token-abc123 local x"
    assert [key for key in [*dummies.split(), ""] if is_credential(key)] == []
    real = [*TOKENS, RANDOM, "house-key-77", "9c1e5b7d" * 4, "correct-horse-battery-staple"]
    assert [key for key in real if not is_credential(key)] == []


def test_all_vendors_adds_rarer_formats():
    text = f"got pnu_{RANDOM} back for call_{RANDOM[::-1]}"
    assert Redactor(all_vendors=True).text(text) == text.replace(f"pnu_{RANDOM}", "[REDACTED:service-token]")
    assert [text for text in ORDINARY + DUMMIES if Redactor(all_vendors=True).text(text) != text] == []


def test_importing_compiles_no_patterns():
    code = "import sys, chapters.redaction; sys.exit('chapters.redaction.values' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(chapters.__file__).parents[1]).returncode == 0
