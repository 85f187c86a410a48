"""The pi coding agent."""

from chapters.harnesses.base import KEY_VARIABLE, REPLY_LIMIT, WINDOW, Harness, Setup, Target, json_file


def _setup(target: Target) -> Setup:
    # pi reads models.json and settings.json from the user's folder only, but an extension may be anywhere. The window
    # stops compaction for this model alone, and the proxy's empty events get it past pi's limit on silence.
    model = {
        "id": target.model,
        "name": target.model,
        "reasoning": False,
        "input": ["text"],
        "cost": {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0},
        "contextWindow": WINDOW,
        "maxTokens": REPLY_LIMIT,
    }
    provider = {"baseUrl": target.v1, "api": "openai-completions", "apiKey": f"${KEY_VARIABLE}", "models": [model]}
    extension = f'export default (pi) => pi.registerProvider("chapters", {json_file(provider).rstrip()});\n'
    return Setup(
        command=("pi", "--extension", target.path("pi.js"), "--provider", "chapters", "--model", target.model),
        files={"pi.js": extension},
        environment={KEY_VARIABLE: target.key},
    )


HARNESS = Harness(
    name="pi",
    setup=_setup,
    instruction_marks=("AGENTS.md",),
    # Chat Completions has no place for an image in a result.
    output_patterns=(r"Attached image\(s\) from tool result:",),
    summary_requests=("You are a context summarization assistant. Your task is to read a conversation",),
    summary_frames=("The conversation history before this point was compacted into the following summary",),
)
