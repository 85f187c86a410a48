"""Secrets here are put together from pieces, so that scanners do not take this file for a leak."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chapters.redaction import redact, redact_json

RANDOM = "q7Zk2Lw9Xb4Nc8Vd1Mf6Hg3Jt5Rp0SyAeUiO"
KEY_LINES = [(RANDOM * 3)[start : start + 64] for start in range(3)] + ["Zm9vYg=="]
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
PREFIXES = ["sk-", "sk-ant-api03-", "sk-proj-", "ghp_", "github_pat_", "glpat-", "AIza", "hf_", "xoxb-", "sk_live_"]
TOKENS = [
    *(prefix + RANDOM for prefix in [*PREFIXES, "npm_", "pypi-AgE", "gsk_", f"SG.{RANDOM}."]),
    "AKIA" + RANDOM.upper()[:16],
    f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
]
PLACES = [
    ("DB_PASSWORD={}", "swordfish"),
    ("export PGPASSWORD='{}'", "two words"),
    ("SMTP_PASS={} ./send", "p@ss&w0rd!"),
    ("SECRET_KEY_BASE={}", RANDOM),
    ("AWS_SECRET_ACCESS_KEY={}", f"/{RANDOM}+x"),
    ("aws_secret_access_key = {}", RANDOM),
    ("SERVICE_TOKEN={}", "abcdefgh"),
    ("STRIPE_KEY={}", RANDOM),
    ("SESSION_SECRET={}", RANDOM * 200),
    ("PIN_SECRET={}", "4821"),
    *(("A=1\nDB_PASSWORD={}\nB=2", value) for value in ("Tr0ub4dor(3x", "correct.horse", "two words", "it's4me")),
    ("AUTH_TOKEN_PROD={}", "abcd1234efgh"),
    ("token: {}", "abcdefghijklmnopqrstuvwx"),
    *(("password: {}", value) for value in ("Swordfish", "my_db_pass")),
    ("config/db.yml:3:  password: {}", "Swordfish"),
    ("deploy/.env:3:DB_PASSWORD={}", "correct.horse"),
    ("<password>{}</password>", "hunter2"),
    ("postgres://ann:{}@db/shop", "p/a#ss"),
    ('{{"user": "ann", "password": "{}"}}', "hunter"),
    ('{{"accessToken":"{}"}}', RANDOM),
    ("db:\n  password: {}\n  port: 5432", "swordfish"),
    ("  client_secret: {} # rotate", RANDOM),
    ("    12\tapi_key: '{}'", "abc"),
    ('config["password"] = "{}"', "hunter2"),
    ('password: str = "{}"', "hunter2"),
    ("Server=db;Password={};Database=shop", "hunter2"),
    ("mysql --password={} shop", "swordfish"),
    ("serve --api-key {} --port 80", "hunter2"),
    ("postgres://ann:{}@db.example:5432/shop", "p@ss"),
    ("redis://:{}@cache", "swordfish"),
    ("https://{}@example.com/repo.git", RANDOM),
    ("https://example.com/?access_token={}&page=2", RANDOM),
    ("curl -u ann:{} example.com", "swordfish"),
    ("Authorization: Basic {}", "YW5uOnB3ZA=="),
    ("-H 'Authorization: Bearer {}'", RANDOM),
    ("x-api-key: {}", RANDOM),
    ("//registry.example/:_authToken={}", RANDOM),
]
ORDINARY = [
    "token = get_token()",
    "token = tokens[0]",
    "self.password = password",
    "connect(user=user, password=password)",
    "connect(\n    password=password\n)",
    "def login(password: str, api_key: str | None = None):",
    "    password: str\n    secret: SecretStr\n",
    "  password: string;",
    "API_KEY=process.env.API_KEY\nSECRET=load()\nPASSWORD=os.getenv('PASSWORD')",
    "connect(\n    password=db_password\n)",
    "  apiKey: options.apiKey,",
    "const apiKey = await getApiKey(model);",
    'API_KEY = os.environ["API_KEY"]',
    "SECRET_KEY = settings.SECRET_KEY",
    "API_KEY=$API_KEY PASSWORD=${PASSWORD} TOKEN=$(cat token)",
    "password: ${{ secrets.PASSWORD }}",
    "API_KEY=<your key>\nPASSWORD=\nSECRET=",
    "if password == other: pass",
    'max_tokens=4096, "prompt_tokens": 12345678, "eos_token": "<|im_end|>", token = "plus"',
    "PWD=/home/ann PASSWORD_FILE=/run/secrets/db",
    "password: The password to log in with.",
    "http://localhost:8080/a@b git@example.com:ann/shop.git postgres://ann:${PASSWORD}@db",
    "task-management-dashboard-component sk-learn-is-a-library-for-python",
    "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    f'text.startswith("{BEGIN}") and text.endswith("{END}")',
]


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


@pytest.mark.parametrize("text", ORDINARY)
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
