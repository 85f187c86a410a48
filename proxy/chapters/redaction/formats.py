"""Keys in a vendor's own format, which need no context."""

import re
from collections.abc import Iterator

from chapters.redaction import values
from chapters.redaction.finding import Finding

_FORMATS = {
    "api-key": r"sk-[\w-]{20,}|(?:gsk_|xai-|pplx-|r8_|csk-|fw_|pcsk_|tvly-|lsv2_|jina_)[\w-]{24,}|nvapi-[\w-]{30,}",
    "aws-key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}",
    "github-token": r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}",
    "gitlab-token": r"gl(?:pat|dt|rt|ptt|cbt|oas|ft|agent)-[\w-]{20,}(?:\.\w\w\.\w{9}|\.\w{9})?",
    "google-key": r"AIza[\w-]{30,}|ya29\.[\w.-]{19,}[\w-]|GOCSPX-[\w-]{20,}|1//0[\w-]{40,}",
    "hugging-face-token": r"hf_[A-Za-z0-9]{30,}",
    "slack-token": r"(?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}",
    "stripe-key": r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}",
    "registry-token": r"npm_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{20,}|dckr_[po]at_[\w-]{20,}|rubygems_[a-f0-9]{48}",
    "service-token": r"SG\.[\w-]{16,}+\.[\w-]{16,}|do[opr]_v1_[a-f0-9]{40,}|shp(?:at|ss|ca|pa)_[a-f0-9]{32,}"
    r"|hv[sbr]\.[\w-]{24,}|tskey-[\w-]{20,}|(?:bot)?\d{8,10}:AA[\w-]{30,}|dapi[a-f0-9]{32}|dp\.(?:st|pt|sa|ct)\.[\w.-]{39,}\w"
    r"|ATATT3[\w=-]{40,}|(?:sntry[us]|sbp|sb_secret|glsa|glc|pscale_(?:tkn|pw)|figd|ntn|nfp|phx|shippo_live)_[\w+/=-]{30,}"
    r"|(?:xkeysib|PMAK|NRAK|pul|sq0atp|sq0csp)-[\w-]{22,}|\w{14}\.atlasv1\.[\w=-]{60,}|[\w.-]{3}\dQ~[\w~.-]{31,34}"
    r"|[a-f0-9]{32}-us\d\d?\b|SK[a-f0-9]{32}\b|[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27,38}"
    # Many more vendors start a key with a word that says what it is.
    r"|(?:[a-z]{2,10}_)?(?:sk|pat|api|secret|token|live)_[A-Za-z0-9]{32,}",
    "jwt": r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]{8,}",
    "private-key": r"AGE-SECRET-KEY-1[A-Z0-9]{40,}",
    "password-hash": r"\$(?:2[aby]|[156y]|apr1|argon2id?)\$[\w$=,./+]{30,}",
}
KINDS = list(_FORMATS)
_EDGE = r"(?:(?<![A-Za-z0-9])|(?<=%[23][0-9A-F]))"  # in a URL, `%3D` is an equals sign
_FORMAT = re.compile(_EDGE + "(?:" + "|".join(f"({pattern})" for pattern in _FORMATS.values()) + ")", re.ASCII)
# Every format lies within such a run, and finding the runs first is several times faster.
_RUN = re.compile(r"[\w$%=,.:~/+-]{15,}", re.ASCII)
_LONG_RUN_OF_BASE64 = re.compile(r"[\w+/-]{40}\Z", re.ASCII)


def find(text: str) -> Iterator[Finding]:
    for run in _RUN.finditer(text):
        for found in _FORMAT.finditer(text, run.start(), run.end()):
            if _is_real(found[0]) and not _is_inside_data(found):
                yield Finding(*found.span(), KINDS[(found.lastindex or 1) - 1], found[0])


def _is_real(key: str) -> bool:
    """Documentation fills a format with words or a row of `x`."""
    if values.is_dummy(key) or re.search("[xX]{8}", key):
        return False
    longest = max(re.split(r"[_.-]", key), key=len)
    return len(longest) >= 20 or values.is_random(key) or values.is_random(longest, shortest=8)


def _is_inside_data(found: re.Match[str]) -> bool:
    """Enough encoded data holds every short prefix by chance."""
    before = found.string[max(0, found.start() - 40) : found.start()]
    return bool(_LONG_RUN_OF_BASE64.match(before)) and values.is_random(before) and not before.islower()
