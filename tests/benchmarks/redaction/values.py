"""Made-up secrets, built from a seed so that the repository holds nothing that looks like a real one."""

import base64
import string
import uuid
from random import Random

ALPHANUMERIC = string.ascii_letters + string.digits
URL_SAFE = ALPHANUMERIC + "-_"
HEX = "0123456789abcdef"
WORDS = "amber falcon river maple tiger winter copper dragon lunar pepper walnut harbor velvet rocket monkey"


def drawn(random: Random, alphabet: str, length: int) -> str:
    return "".join(random.choices(alphabet, k=length))


def password(random: Random) -> str:
    """Half are as a password manager makes them, and half as a person does."""
    one, two, three = random.sample(WORDS.split(), 3)
    return random.choice(
        [
            drawn(random, ALPHANUMERIC, random.randint(12, 24)),
            drawn(random, ALPHANUMERIC, random.randint(12, 24)),
            drawn(random, ALPHANUMERIC, 5) + drawn(random, ALPHANUMERIC + "!#%*+^_-" * 2, 10) + drawn(random, HEX, 1),
            drawn(random, string.ascii_letters, 16),
            f"{one.title()}{random.randint(1970, 2026)}!",
            f"{one}{two}{random.randint(10, 99)}",
            f"{one.title()}{two.title()}{three.title()}",
            random.choice([one + two, f"{one}-{two}-{three}"]),
        ]
    )


def key(random: Random) -> str:
    """A key with no vendor's prefix."""
    return random.choice(
        [
            drawn(random, HEX, random.choice([32, 40, 64])),
            drawn(random, ALPHANUMERIC, random.choice([20, 32, 40])),
            drawn(random, URL_SAFE, 43),
            base64.b64encode(random.randbytes(random.choice([24, 32]))).decode(),
            str(uuid.UUID(int=random.getrandbits(128), version=4)),
        ]
    )


def token(random: Random) -> str:
    """A key in a vendor's format."""
    start, alphabet, length = random.choice(
        [
            *((start, ALPHANUMERIC, 36) for start in ("ghp_", "ghs_", "npm_", "hf_", "sk_live_", "lin_api_", "r8_")),
            *((start, URL_SAFE, 90) for start in ("sk-ant-api03-", "sk-proj-", "pypi-AgEIcHlwaS5vcmc", "ATATT3xFf")),
            *((start, HEX, 64) for start in ("sk-or-v1-", "dop_v1_", "sntryu_", "xkeysib-")),
            *((start, HEX, 32) for start in ("dapi", "shpat_", "sk-")),
            ("AKIA", string.ascii_uppercase + "234567", 16),
            ("AIza", URL_SAFE, 35),
            ("glpat-", URL_SAFE, 20),
            ("sbp_", HEX, 40),
            ("dp.st.prd.", ALPHANUMERIC, 43),
            ("xoxb-2048163264128-4096819216384-", ALPHANUMERIC, 24),
        ]
    )
    return start + drawn(random, alphabet, length)


MAKERS = {"password": password, "key": key, "token": token}
