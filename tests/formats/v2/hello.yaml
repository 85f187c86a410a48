tape: chapters
version: 2
---
exchange: 1
request: POST /v1/chat/completions
body:
  model: local
  stream: true
  max_tokens: 4096
  messages:
  - role: system
    content: You are a coding agent. Work in small steps, and check each one.
  - role: user
    content: Say hello.
  stream_options:
    include_usage: true
status: 200
headers: {content-type: text/event-stream}
reply:
- event: 'data: {"id": "chatcmpl-33", "created": 1, "model": "local", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"role": "assistant", "content": null}, "finish_reason": null}]}'
- text: Hello from the tape.
  events: 'data: {"id": "chatcmpl-33", "created": ${created}, "model": "local", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": ${text}}, "finish_reason": null}]}'
  sizes: 16 4
  varying:
    created: 2*1
- event: 'data: {"id":"chatcmpl-33","created":1,"model":"local","object":"chat.completion.chunk","choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}'
- event: 'data: {"id":"chatcmpl-33","created":1,"model":"local","object":"chat.completion.chunk","choices":[],"usage":{"prompt_tokens":33,"completion_tokens":5,"total_tokens":38,"prompt_tokens_details":{"cached_tokens":1}},"timings":{"cache_n":1,"prompt_n":32,"prompt_ms":320.0,"predicted_n":5}}'
- event: 'data: [DONE]'
timing: {time: 1799354853.45, wait: 346, pauses: 19 2*0 39 2*0}
server:
- {request: GET /props, status: 200, headers: {content-type: application/json; charset=utf-8}, reply: [{json: {default_generation_settings: {n_ctx: 4096}, total_slots: 1, build_info: b9222}, layout: spaced}], timing: {time: 1799354853.487, wait: 31, pauses: '1'}}
- {request: POST /apply-template, body: {model: local, messages: [{role: system, content: 'You are a coding agent. Work in small steps, and check each one.'}, {role: user, content: x}]}, status: 200, headers: {content-type: application/json; charset=utf-8}, reply: [{json: {prompt: <prompt flnaoacoapcdbfnpnmaj>}}], timing: {time: 1799354853.52, wait: 16, pauses: '0'}}
- {request: POST /tokenize, body: {model: local, content: <prompt flnaoacoapcdbfnpnmaj>, add_special: true}, status: 200, headers: {content-type: application/json; charset=utf-8}, reply: [{json: {tokens: 31, token_strs: null}}], timing: {time: 1799354853.536, wait: 12, pauses: '0'}}
- {request: POST /apply-template, body: {model: local, messages: !same as in exchange 1}, status: 200, headers: {content-type: application/json; charset=utf-8}, reply: [{json: {prompt: <prompt ehlljgoejndkojfcndfg>}}], timing: {time: 1799354853.549, wait: 19, pauses: '0'}}
- {request: POST /tokenize, body: {model: local, content: <prompt ehlljgoejndkojfcndfg>, add_special: true}, status: 200, headers: {content-type: application/json; charset=utf-8}, reply: [{json: {tokens: 33, token_strs: null}}], timing: {time: 1799354853.568, wait: 15, pauses: '0'}}
- {request: POST /v1/chat/completions, body: {return_progress: true, model: local, stream: true, max_tokens: 4047, messages: !same as in exchange 1, stream_options: {include_usage: true}}, status: 200, headers: {content-type: text/event-stream}, reply: [{event: 'data: {"id": "chatcmpl-33", "created": 1, "model": "local", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"role": "assistant", "content": null}, "finish_reason": null}]}'}, {text: Hello from the tape., events: 'data: {"id": "chatcmpl-33", "created": ${created}, "model": "local", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": ${text}}, "finish_reason": null}]}', sizes: 16 4, varying: {created: 2*1}}, {event: 'data: {"id": "chatcmpl-33", "created": 1, "model": "local", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}'}, {event: 'data: {"id": "chatcmpl-33", "created": 1, "model": "local", "object": "chat.completion.chunk", "choices": [], "usage": {"prompt_tokens": 33, "completion_tokens": 5, "total_tokens": 38, "prompt_tokens_details": {"cached_tokens": 1}}, "timings": {"cache_n": 1, "prompt_n": 32, "prompt_ms": 320.0, "predicted_n": 5}}'}, {event: 'data: [DONE]'}], timing: {time: 1799354853.79, wait: 5, pauses: 6*0}}
