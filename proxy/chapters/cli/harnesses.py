"""The settings that point each coding harness at the proxy.

Every set-up does three things: it names the proxy as the model server, stops the harness from compacting a history
that the proxy already bounds, and lets it wait out a slow prefill. Nothing here reads or writes a file.
"""

import json
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

# Harnesses compact, or shrink `max_tokens`, as their own estimate nears the window that they were told.
WINDOW = 10_000_000
# The proxy clamps this to what is left of the real window.
REPLY_LIMIT = 32_000
# Stands for "never" where a time-out cannot be switched off; well under the 2**31 ms at which JavaScript timers wrap.
PATIENCE_SECONDS = 24 * 60 * 60
PATIENCE_MS = PATIENCE_SECONDS * 1000
# Most harnesses refuse to start without a key. A server that checks none ignores it.
PLACEHOLDER_KEY = "local"


@dataclass(frozen=True)
class Setup:
    """The shell command that starts a harness, and the files (by path from home) and variables that it needs."""

    command: str
    files: Mapping[str, str] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)

    def shell(self) -> str:
        """The variables and the command, for a POSIX shell."""
        exports = [f"export {name}={shlex.quote(value)}" for name, value in self.environment.items()]
        return "\n".join([*exports, self.command])


def settings_for(harness: str, base_url: str, model: str) -> Setup:
    """The set-up for `harness` to reach `model` through the proxy at `base_url` (with or without `/v1`).

    Raises `ValueError`, with a message for the user, if one of the three is unusable.
    """
    build = _SETUPS.get(_ALIASES.get(harness.lower(), harness.lower()))
    if build is None:
        raise ValueError(f"Unknown harness {harness!r}; choose from {', '.join(HARNESSES)}.")
    if not model.strip() or not model.isprintable() or model.startswith("-"):
        raise ValueError(f"{model!r} is not a model name; give the name that the model server uses.")
    return build(_root(base_url), model)


def _root(url: str) -> str:
    problem = f"{url!r} is not a base URL; it should look like http://127.0.0.1:8484."
    try:
        parts = urlsplit(url)
        reachable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise ValueError(problem) from None
    if not reachable or not url.isprintable() or any(character in url for character in " ?#"):
        raise ValueError(problem)
    return url.rstrip("/").removesuffix("/v1")


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _quoted(text: str) -> str:
    """A TOML or YAML string. Both read printable text as JSON does, bar JSON's escaped surrogate pairs."""
    return json.dumps(text, ensure_ascii=False)


def _pi(root: str, model: str) -> Setup:
    provider = {
        "baseUrl": f"{root}/v1",
        "api": "openai-completions",
        "apiKey": PLACEHOLDER_KEY,
        "models": [{"id": model, "contextWindow": WINDOW, "maxTokens": REPLY_LIMIT}],
    }
    return Setup(
        command=shlex.join(["pi", "--provider", "chapters", "--model", model]),
        files={
            ".pi/agent/models.json": _json({"providers": {"chapters": provider}}),
            ".pi/agent/settings.json": _json({"compaction": {"enabled": False}, "httpIdleTimeoutMs": 0}),
        },
    )


def _opencode(root: str, model: str) -> Setup:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {
            "baseURL": f"{root}/v1",
            "apiKey": PLACEHOLDER_KEY,
            "timeout": False,
            "headerTimeout": False,
            "chunkTimeout": False,
        },
        "models": {model: {"limit": {"context": WINDOW, "output": REPLY_LIMIT}}},
    }
    config = {
        "provider": {"chapters": provider},
        "model": f"chapters/{model}",
        "compaction": {"auto": False, "prune": False},
    }
    return Setup(command="opencode", files={".config/opencode/opencode.json": _json(config)})


def _qwen(root: str, model: str) -> Setup:
    settings = {
        "security": {"auth": {"selectedType": "openai"}},
        "model": {"generationConfig": {"contextWindowSize": WINDOW, "timeout": PATIENCE_MS}},
        "context": {"clearContextOnIdle": {"toolResultsTotalCharsThreshold": -1, "toolResultsThresholdMinutes": -1}},
    }
    return Setup(
        command="qwen",
        files={".qwen/settings.json": _json(settings)},
        environment={
            "OPENAI_BASE_URL": f"{root}/v1",
            "OPENAI_API_KEY": PLACEHOLDER_KEY,
            "OPENAI_MODEL": model,
            "QWEN_STREAM_IDLE_TIMEOUT_MS": "0",
            "QWEN_STREAM_MAX_LIFETIME_MS": "0",
        },
    )


def _codex(root: str, model: str) -> Setup:
    config = f"""\
model = {_quoted(model)}
model_provider = "chapters"
model_context_window = {WINDOW}
model_auto_compact_token_limit = {WINDOW}

[model_providers.chapters]
name = "chapters"
base_url = {_quoted(f"{root}/v1")}
wire_api = "responses"
env_key = "CODEX_CHAPTERS_KEY"
stream_idle_timeout_ms = {PATIENCE_MS}
"""
    return Setup(
        command="codex", files={".codex/config.toml": config}, environment={"CODEX_CHAPTERS_KEY": PLACEHOLDER_KEY}
    )


def _claude(root: str, model: str) -> Setup:
    return Setup(
        command="claude",
        environment={
            "ANTHROPIC_BASE_URL": root,
            "ANTHROPIC_AUTH_TOKEN": PLACEHOLDER_KEY,
            "ANTHROPIC_MODEL": model,
            # Subagents and side requests ask for a model by tier.
            **{f"ANTHROPIC_DEFAULT_{tier}_MODEL": model for tier in ("OPUS", "SONNET", "HAIKU")},
            "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",
            # Many chat templates refuse, or silently drop, a system message that follows a user's.
            "CLAUDE_CODE_MODEL_CAPABILITIES": "-mid_conv_system",
            "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(WINDOW),
            "DISABLE_AUTO_COMPACT": "1",
            "API_TIMEOUT_MS": str(PATIENCE_MS),
            "API_FORCE_IDLE_TIMEOUT": "0",
            "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS": str(PATIENCE_MS),
            "CLAUDE_STREAM_IDLE_TIMEOUT_MS": str(PATIENCE_MS),
        },
    )


def _dsh(root: str, model: str) -> Setup:
    # Only a large window stops dsh's compaction: with `auto: false` it ends up asking for one-token replies.
    # No setting here lifts its five-minute limit on total silence; the proxy's empty events get it past that.
    patch = f"""\
- id: agent-default-model
  config:
    provider: chapters
    model: {_quoted(model)}
- id: llm-pi-ai
  config:
    providers:
      chapters:
        api: openai-completions
        baseURL: {_quoted(f"{root}/v1")}
        apiKeyEnv: DSH_CHAPTERS_KEY
        streamIdleTimeoutMs: {PATIENCE_MS}
        models:
          - id: {_quoted(model)}
            contextWindow: {WINDOW}
            maxTokens: {REPLY_LIMIT}
"""
    return Setup(
        command="dsh --patch ~/.dsh/chapters.yml --profile web",
        files={".dsh/chapters.yml": patch},
        environment={"DSH_CHAPTERS_KEY": PLACEHOLDER_KEY},
    )


def _aider(root: str, model: str) -> Setup:
    name = f"openai/{model}"
    metadata = {
        "litellm_provider": "openai",
        "mode": "chat",
        "max_input_tokens": WINDOW,
        "max_output_tokens": REPLY_LIMIT,
    }
    limits = ["--max-chat-history-tokens", str(WINDOW), "--timeout", str(PATIENCE_SECONDS)]
    # Left alone, the repo map would be sized from the declared window.
    repo_map = ["--map-tokens", "1024"]
    return Setup(
        command=shlex.join(["aider", "--model", name, *limits, *repo_map]),
        files={".aider.model.metadata.json": _json({name: metadata})},
        environment={"OPENAI_API_BASE": f"{root}/v1", "OPENAI_API_KEY": PLACEHOLDER_KEY},
    )


def _mini(root: str, model: str) -> Setup:
    # Any `-c` replaces the default configuration, so that is named again.
    config = ["-c", "mini.yaml", "-c", f"model.model_kwargs.timeout={PATIENCE_SECONDS}"]
    return Setup(
        command=shlex.join(["mini", "--model", f"openai/{model}", *config]),
        environment={
            "OPENAI_API_BASE": f"{root}/v1",
            "OPENAI_API_KEY": PLACEHOLDER_KEY,
            "MSWEA_CONFIGURED": "true",
            "MSWEA_COST_TRACKING": "ignore_errors",
        },
    )


_SETUPS: Mapping[str, Callable[[str, str], Setup]] = {
    "pi": _pi,
    "opencode": _opencode,
    "qwen": _qwen,
    "codex": _codex,
    "claude": _claude,
    "dsh": _dsh,
    "aider": _aider,
    "mini": _mini,
}

HARNESSES = tuple(_SETUPS)
_ALIASES = {"qwen-code": "qwen", "claude-code": "claude", "deepseek-harness": "dsh", "mini-swe-agent": "mini"}
