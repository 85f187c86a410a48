// A conversation's figures, its chart and what fills its window.

import { chart, legend } from "./chart.js";
import { card, html, note, show } from "./dom.js";
import { clock, count, percent, plural, seconds, short } from "./format.js";
import { pace } from "./pace.js";
import { link } from "./places.js";
import { failures, misses, whyNoRate } from "./problems.js";

const PANELS = [tiles, history, failures, (data) => html("div.pair", parts(data), misses(data)), pace];
const PARTS = {
  header: "System prompt", tools: "Tools", toc: "Contents", user: "User",
  assistant: "Assistant", reasoning: "Reasoning", arguments: "Arguments", results: "Results",
};

let pointed = null; // the id of the request whose bar is under the pointer

export function overview(data) {
  return data.request ? PANELS.map((panel) => panel(data)) : note("No request of this conversation has finished.");
}

const tile = (label, value, detail) => html("div.tile", html("h2", label), html("strong", value), note(detail));

function tiles({ summary, findings }) {
  const unknown = whyNoRate(summary, findings);
  const cached = `${short(summary.cached_tokens)} of ${short(summary.prompt_tokens)} tokens`;
  return html(
    "div.tiles",
    tile("Cache hits", percent(summary.hit_rate, 1), unknown || cached),
    unknown ? tile("Saved by the cache", "–", "unknown") : saved(summary, findings),
    unknown ? tile("Lost to misses", "–", "unknown") : lost(summary),
    tile("Continuations", count(summary.continuations), `in ${plural(summary.requests, "request")}`),
    tile("Deferrals", count(summary.deferrals), `and ${plural(summary.recalls, "recall")}`),
  );
}

function saved({ cached_tokens: cached }, { prefill_speed: speed }) {
  const basis = speed ? `estimated at ${short(Math.round(speed))} tokens/s` : "no prefill has been timed";
  return tile("Saved by the cache", seconds(speed && cached / speed), basis);
}

function lost({ misses: causes }) {
  const total = (name) => causes.reduce((sum, each) => sum + (each[name] ?? 0), 0);
  const untimed = causes.filter((each) => each.seconds == null).length;
  const time = untimed && untimed === causes.length ? "–" : `${untimed ? "over " : ""}${seconds(total("seconds"))}`;
  return tile("Lost to misses", time, `${plural(total("tokens"), "token")} read again`);
}

function history({ summary, requests, request, place, has_earlier: hasEarlier }) {
  const readout = () => story(requests.find(({ id }) => id === pointed) ?? request, place, summary.reasons);
  const point = (id) => {
    pointed = id;
    show("readout", readout());
  };
  const { conversation } = place;
  const turn = (key, to, label) => html("a", { key, href: link({ conversation, ...to }) }, label);
  const paging = html(
    "p.paging",
    hasEarlier && turn("earlier", { before: requests[0].id }, "← Earlier requests"),
    (place.before || place.request) && turn("latest", {}, "Latest request →"),
  );
  const bars = chart(requests, request, point, (chosen) => link({ ...place, request: chosen.id }));
  return card("Tokens in each request", legend(), bars, html("p.readout", { id: "readout" }, readout()), paging);
}

function story(request, place, reasons) {
  const why = (reason) => reasons.find((each) => each.reason === reason)?.words;
  const facts = [
    clock(request.time),
    request.prompt && `${count(request.cached)} of ${count(request.prompt)} cached`,
    request.warmed && `${count(request.warmed)} read ahead by warming`,
    request.first_token != null && `first token in ${seconds(request.first_token)}`,
    ...request.continuations.map(([before, after], at) => `continued ${count(before)} → ${count(after)}: ${why(request.reasons[at])}`),
    ...request.deferrals.map(([number, before, after]) => `deferred m${number} ${count(before)} → ${count(after)}`),
    request.recalls && plural(request.recalls, "recall"),
    ...request.misses.map((miss) => `missed ${count(miss.tokens)}: ${miss.detail}`),
    request.status !== 200 && (request.status === 499 ? "the harness hung up" : `failed with ${request.status}`),
    request.failure,
  ];
  const view = link({ ...place, request: request.id, tab: "view" });
  return [html("a.id", { href: view }, `m${request.length}`), facts.filter(Boolean).map((fact) => ` · ${fact}`)];
}

function parts({ request }) {
  const sizes = Object.entries(request.parts);
  const total = sizes.reduce((sum, [, size]) => sum + size, 0);
  if (!total) return card("What fills the window", null, note("The server did not finish this request."));
  const whole = Math.max(request.window ?? 0, total);
  const segment = ([name, size]) =>
    html(`i.${name}`, { title: PARTS[name], style: { width: percent(size / whole, 2) } });
  const row = ([name, size]) => html("li", html(`i.swatch.${name}`), PARTS[name], html("span.figure", count(size)));
  const aside = `${count(total)}${request.window ? ` of ${count(request.window)}` : ""} at m${request.length}`;
  const body = [html("div.gauge", sizes.map(segment)), html("ul.parts", sizes.map(row))];
  return card("What fills the window", html("span.dim", aside), body);
}
