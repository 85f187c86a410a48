"""DeepSeek Harness."""

from chapters.harnesses.base import KEY_VARIABLE, REPLY_LIMIT, TIMEOUT_MS, WINDOW, Harness, Setup, Target, quoted, tag


def _setup(target: Target) -> Setup:
    # Only a large window stops dsh's compaction: with `auto: false` it ends up asking for one-token replies.
    # No setting here lifts its five-minute limit on total silence; the proxy's empty events get it past that.
    # A model saved in the user's settings would beat the default, so that one plugin is kept from seeing them.
    patch = f"""\
- id: agent-default-model
  isolate:
    settings: true
  config:
    provider: chapters
    model: {quoted(target.model)}
- id: llm-pi-ai
  config:
    providers:
      chapters:
        api: openai-completions
        baseURL: {quoted(target.v1)}
        apiKeyEnv: {KEY_VARIABLE}
        streamIdleTimeoutMs: {TIMEOUT_MS}
        models:
          - id: {quoted(target.model)}
            contextWindow: {WINDOW}
            maxTokens: {REPLY_LIMIT}
"""
    return Setup(
        command=("dsh", "--patch", target.path("dsh.yml"), "--profile", "web"),
        files={"dsh.yml": patch},
        environment={KEY_VARIABLE: target.key},
    )


HARNESS = Harness(
    name="dsh",
    aliases=("deepseek-harness",),
    setup=_setup,
    blocks=(tag("system-reminder"),),
    instruction_marks=("AGENTS.md",),
    instruction_messages=("Current runtime context. This snapshot supersedes",),
    summary_requests=("You are now acting as a compaction engine",),
    summary_frames=("This is an automatically generated checkpoint condensing",),
)
