"""The harnesses under test: which release, and what an unattended run adds to the settings of `connect` and `launch`.

The additions only skip prompts and switch off telemetry, update checks and downloads. None of them may bear on the
endpoint, compaction or time-outs, since those are what is being tested.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Harness:
    name: str
    installer: Literal["npm", "pnpm", "pip"]
    package: str
    version: str
    # Built from the `{command}` that starts it and the quoted `{task}`.
    headless: str
    environment: Mapping[str, str] = field(default_factory=dict)
    # Dependencies held at one version, for pnpm.
    overrides: Mapping[str, str] = field(default_factory=dict)
    # Characters of command output that the harness still passes on whole.
    largest_result: int = 40_000
    log_lines: int = 60
    proxy_environment: Mapping[str, str] = field(default_factory=dict)


_LITELLM_OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
# For harnesses that cut output so short that nothing would be oversized by default.
_LOW_RESULT_LIMIT = {"CHAPTERS_RESULT_TOKENS": "2000"}

_HARNESSES = (
    Harness(
        "pi",
        "npm",
        "@earendil-works/pi-coding-agent",
        "1.11.0",
        "{command} -p {task}",
        {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
    ),
    Harness(
        "opencode",
        "npm",
        "opencode-ai",
        "1.19.5",
        "{command} run {task}",
        {
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        },
    ),
    Harness(
        "qwen",
        "npm",
        "@qwen-code/qwen-code",
        "0.24.4",
        "{command} --yolo -p {task}",
        {"QWEN_USAGE_STATISTICS_ENABLED": "false", "QWEN_TELEMETRY_ENABLED": "false"},
        largest_result=20_000,
    ),
    Harness(
        "codex",
        "npm",
        "@openai/codex",
        "0.177.4",
        "{command} exec --sandbox danger-full-access -c analytics.enabled=false -c features.plugins=false {task}",
        largest_result=9_500,
        proxy_environment=_LOW_RESULT_LIMIT,
    ),
    Harness(
        "claude",
        "npm",
        "@anthropic-ai/claude-code",
        "2.1.358",
        "{command} -p {task} --allowedTools Bash",
        {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1"},
        largest_result=28_000,
    ),
    # npm is very slow to resolve this package's peer dependencies, and dsh fails to start on newer releases of cordis.
    Harness(
        "dsh",
        "pnpm",
        "@deepseek-ai/dsh",
        "0.1.0-rc.8",
        "{command} --profile headless {task}",  # The last profile named is the one used.
        {"DSH_TELEMETRY_MODE": "DISABLED", "DSH_PERMISSION_MODE": "danger-full-access"},
        overrides={
            "@deepseek-ai/cordis": "4.0.1",
            "@deepseek-ai/cordis-plugin-hmr": "1.0.16",
            "@deepseek-ai/cordis-plugin-include": "1.0.6",
            "@deepseek-ai/cordis-plugin-loader": "1.0.2",
            "@deepseek-ai/cordis-plugin-timer": "1.1.3",
        },
    ),
    # aider's task is a dialogue, typed on its standard input.
    Harness(
        "aider",
        "pip",
        "aider-chat",
        "0.86.2",
        "{command} --yes-always --no-analytics --no-check-update --no-show-release-notes --no-pretty --no-fancy-input",
        _LITELLM_OFFLINE,
    ),
    Harness(
        "mini",
        "pip",
        "mini-swe-agent",
        "2.4.6",
        "{command} --yolo --exit-immediately --task {task}",
        _LITELLM_OFFLINE,
        largest_result=9_500,
        proxy_environment=_LOW_RESULT_LIMIT,
    ),
    Harness(
        "smolagents",
        "pip",
        "smolagents[openai]",
        "1.26.0",
        "{command} {task} --tools --imports pathlib",
        {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"},
        log_lines=170,  # It stops after twenty steps.
    ),
    Harness(
        "cline",
        "npm",
        "cline",
        "3.0.76",
        "{command} --yolo {task}",
        {"CLINE_TELEMETRY_DISABLED": "1", "CLINE_NO_AUTO_UPDATE": "1"},
        largest_result=7_500,
        proxy_environment={"CHAPTERS_RESULT_TOKENS": "1800"},
    ),
)

CATALOG = {harness.name: harness for harness in _HARNESSES}
