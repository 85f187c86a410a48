// A conversation's figures, its chart, what fills its window and why its cache missed.

import { chart, legend } from "./chart.js";
import { card, fill, html, note } from "./dom.js";
import { clock, count, percent, plural, seconds, short } from "./format.js";
import { link } from "./places.js";

const PANELS = [tiles, history, (data) => html("div.pair", parts(data), misses(data))];
const PARTS = {
  header: "System prompt", tools: "Tools", toc: "Contents", user: "User",
  assistant: "Assistant", reasoning: "Reasoning", arguments: "Arguments", results: "Results",
};
const CAUSES = {
  continuation: "Continuation", fold: "Messages put away",
  system_prompt: "System prompt changed", tools: "Tools changed",
  edit: "Message edited", evicted: "Slot taken", template: "Template rewrote a turn",
  restart: "Server restarted", rewind: "Model cannot rewind", unknown: "Unknown",
};

export function overview(data) {
  return data.request ? PANELS.map((panel) => panel(data)) : note("No request of this conversation has finished.");
}

function tiles({ summary }) {
  const tile = (label, value, detail) => html("div.tile", html("h2", label), html("strong", value), note(detail));
  const total = (name) => summary.misses.reduce((sum, each) => sum + each[name], 0);
  const cached = `${short(summary.cached_tokens)} of ${short(summary.prompt_tokens)} tokens`;
  return html(
    "div.tiles",
    tile("Cache hits", percent(summary.hit_rate, 1), summary.hit_rate == null ? "not reported" : cached),
    tile("Lost to misses", seconds(summary.hit_rate == null ? null : total("seconds")), `${plural(total("tokens"), "token")} read again`),
    tile("Continuations", count(summary.continuations), `in ${plural(summary.requests, "request")}`),
    tile("Deferrals", count(summary.deferrals), `and ${plural(summary.recalls, "recall")}`),
  );
}

function history({ requests, request, place, has_earlier: hasEarlier }) {
  const readout = html("p.readout");
  const describe = (shown) => fill(readout, story(shown, place));
  describe(request);
  const { conversation } = place;
  const paging = html(
    "p.paging",
    hasEarlier && html("a", { href: link({ conversation, before: requests[0].id }) }, "← Earlier requests"),
    place.before && html("a", { href: link({ conversation }) }, "Latest requests →"),
  );
  const pick = (chosen) => link({ ...place, request: chosen.id });
  return card("Tokens in each request", legend(), chart(requests, request, describe, pick), readout, paging);
}

function story(request, place) {
  const facts = [
    clock(request.time),
    `${count(request.cached)} of ${count(request.prompt)} cached`,
    request.warmed && `${count(request.warmed)} read ahead by warming`,
    request.first_token != null && `first token in ${seconds(request.first_token)}`,
    ...request.continuations.map(([before, after]) => `continued ${count(before)} → ${count(after)}`),
    ...request.deferrals.map(([number, before, after]) => `deferred m${number} ${count(before)} → ${count(after)}`),
    request.recalls && plural(request.recalls, "recall"),
    ...request.misses.map((miss) => `missed ${count(miss.tokens)}: ${miss.detail}`),
    request.status !== 200 && (request.status === 499 ? "the harness hung up" : `failed with ${request.status}`),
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

function misses({ summary }) {
  const row = (each) =>
    html(
      "li",
      html("strong", CAUSES[each.cause], each.count > 1 && html("span.dim", ` ×${each.count}`)),
      html("span.figure", `${plural(each.tokens, "token")} · ${seconds(each.seconds)}`),
      each.evidence && html("pre.evidence", each.evidence),
      note(`${each.remedy[0].toUpperCase()}${each.remedy.slice(1)}.`),
    );
  const none = summary.hit_rate == null ? "The server does not report cached tokens." : "It never did.";
  const body = summary.misses.length ? html("ul.misses", summary.misses.map(row)) : note(none);
  return card("Why the cache missed", null, body);
}
