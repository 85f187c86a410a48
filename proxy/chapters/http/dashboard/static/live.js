// What the proxy is doing now.

import { html } from "./dom.js";
import { count, percent, plural, seconds } from "./format.js";
import { link } from "./places.js";

export function status(state) {
  if (!state) return [html("i.dot.down"), "The proxy is not answering"];
  const { requests, prompt_tokens: prompt, cached_tokens: cached, warmed_tokens: warmed } = state.totals;
  const facts = [
    state.mode !== "proxy" && `${state.mode} mode`,
    state.models.at(-1)?.name,
    `${plural(requests, "request")} since the start`,
    cached && `${percent((cached - warmed) / prompt)} cached`,
  ];
  return [html("i.dot"), facts.filter(Boolean).join(" · ")];
}

export const liveRequests = (requests) => requests.map(underWay);

function underWay({ conversation, length, phase, prefilled, prompt, round, seconds: elapsed }) {
  const measured = phase === "prefilling" && prefilled != null;
  return html(
    "div.under-way",
    html("strong", phase, round > 1 && ` (round ${round})`),
    html("a.id", { href: link({ conversation }) }, `${conversation} m${length}`),
    html("progress", { "aria-label": phase, max: prompt, value: measured && prefilled }),
    html("span.dim", measured && `${count(prefilled)} of ${count(prompt)} tokens · `, seconds(elapsed)),
  );
}
