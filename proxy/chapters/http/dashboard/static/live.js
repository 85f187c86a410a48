// What the proxy is doing now.

import { html } from "./dom.js";
import { count, percent, plural, seconds } from "./format.js";
import { link } from "./places.js";

export function status(state) {
  if (!state) return [html("i.dot.down"), "The proxy is not answering"];
  const { requests, failed, prompt_tokens: prompt, cached_tokens: cached, warmed_tokens: warmed } = state.totals;
  const { failing } = state;
  const facts = [
    `${failed ? `${count(failed)} failed of ` : ""}${plural(requests, "request")} since the start`,
    failing && `the last one: ${failing.reason || `status ${failing.status}`}`,
    state.mode !== "proxy" && `${state.mode} mode`,
    state.models.at(-1)?.name,
    cached && `${percent((cached - warmed) / prompt)} cached`,
  ];
  const text = facts.filter(Boolean).join(" · ");
  return [html(failing ? "i.dot.down" : failed ? "i.dot.shaky" : "i.dot"), html("span", { title: text }, text)];
}

export const liveRequests = (requests) => requests.map(underWay);

function underWay({ conversation, length, phase, prefilled, prompt, round, seconds: elapsed }) {
  const measured = phase === "prefilling" && prefilled != null;
  return html(
    "div.under-way",
    { key: conversation },
    html("strong", phase, round > 1 && ` (round ${round})`),
    html("a.id", { href: link({ conversation }) }, `${conversation} m${length}`),
    html("progress", { "aria-label": phase, max: prompt, value: measured && prefilled }),
    html("span.dim", measured && `${count(prefilled)} of ${count(prompt)} tokens · `, seconds(elapsed)),
  );
}
