"""DeepSeek Harness."""

from chapters.harnesses.base import PLACEHOLDER_KEY, REPLY_LIMIT, TIMEOUT_MS, WINDOW, Harness, Setup, quoted, tag


def _setup(root: str, model: str) -> Setup:
    # Only a large window stops dsh's compaction: with `auto: false` it ends up asking for one-token replies.
    # No setting here lifts its five-minute limit on total silence; the proxy's empty events get it past that.
    patch = f"""\
- id: agent-default-model
  config:
    provider: chapters
    model: {quoted(model)}
- id: llm-pi-ai
  config:
    providers:
      chapters:
        api: openai-completions
        baseURL: {quoted(f"{root}/v1")}
        apiKeyEnv: DSH_CHAPTERS_KEY
        streamIdleTimeoutMs: {TIMEOUT_MS}
        models:
          - id: {quoted(model)}
            contextWindow: {WINDOW}
            maxTokens: {REPLY_LIMIT}
"""
    return Setup(
        command="dsh --patch ~/.dsh/chapters.yml --profile web",
        files={".dsh/chapters.yml": patch},
        environment={"DSH_CHAPTERS_KEY": PLACEHOLDER_KEY},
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
