"""Whether time stays linear on awkward text: `python -m tests.benchmarks.redaction.growth`."""

import time

from chapters.redaction import redact

UNITS = [
    *("a", "a-", "aB3", "sk-", "eyJ-", "SG.", "$6$", "password", "password=", "password:a(", 'password="', "token: "),
    *("key.", "key>", "key,", "://", "://a:", "://a:b@", ":", "mysql ", "curl -u a:", "echo a | ", " -p ", "Bearer "),
    *("\\", "\\n", "\x1b[", "\x1b[0m", " ", "\n", "QUJD" * 16 + "\n", "MHcCAQEEI", "-----BEGIN PRIVATE KEY-----"),
    *("-----END PRIVATE KEY-----" + "aB3" * 9, "secret {", "PASSWORD=walnut§\n", "walnut§ password=walnut§ "),
]


def seconds(unit: str, size: int) -> float:
    """A § in the unit counts up, which makes every secret a new one."""
    text = "".join(unit.replace("§", str(number)) for number in range(size // len(unit)))
    start = time.process_time()
    redact(text)
    return time.process_time() - start


if __name__ == "__main__":
    redact("compile the patterns")
    rows = sorted(((seconds(unit, 100_000), seconds(unit, 25_000), unit) for unit in UNITS), reverse=True)
    for large, small, unit in rows[:8]:
        print(f"{unit[:30]!r:36} {large:.2f} s for 100 kB, {large / small:.1f} times that for 25 kB")
