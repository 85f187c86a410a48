// What went wrong in a conversation: failed requests and cache misses, with links to the requests.

import { card, html, note } from "./dom.js";
import { count, date, plural, seconds } from "./format.js";
import { link } from "./places.js";

const CAUSES = {
  continuation: "Continuation", fold: "Messages put away",
  system_prompt: "System prompt changed", tools: "Tools changed",
  edit: "Message edited", evicted: "Slot taken", template: "Template rewrote a turn",
  restart: "Server restarted", rewind: "Model cannot rewind", unknown: "Unknown",
};

export function failures({ summary, findings, place }) {
  const row = (each) =>
    html(
      "li",
      { key: `${each.status} ${each.reason}` },
      html("strong", `Status ${each.status}`, times(each.count)),
      html("span.figure.dim", "last at ", requestLink(each, place), `, ${date(each.time)}`),
      html("pre.evidence", each.reason || "No reason was recorded."),
    );
  const share = html("span.failed", `${count(summary.failed)} of ${plural(summary.requests, "request")}`);
  return summary.failed && card("Failed requests", share, html("ul.causes", findings.failures.map(row)));
}

export function misses({ summary, findings, place }) {
  const row = (each) =>
    html(
      "li",
      { key: each.cause },
      html("strong", CAUSES[each.cause], times(each.count)),
      html("span.figure", plural(each.tokens, "token"), each.seconds != null && ` · ${seconds(each.seconds)}`),
      each.evidence && html("pre.evidence", each.evidence),
      note(`${each.remedy[0].toUpperCase()}${each.remedy.slice(1)}.`),
      html("p.paging", html("span.dim", "Latest at"), findings.missed[each.cause]?.map((at) => requestLink(at, place))),
    );
  const none = note(whyNoRate(summary, findings) || "It never did.");
  const body = summary.misses.length ? html("ul.causes", summary.misses.map(row)) : none;
  return card("Why the cache missed", null, body);
}

/** Why there is no hit rate, if there is none. */
export function whyNoRate(summary, findings) {
  if (summary.hit_rate != null) return "";
  return findings.answered ? "The server does not report cached tokens." : "The server has answered no request.";
}

const times = (number) => number > 1 && html("span.dim", ` ×${count(number)}`);
const requestLink = ({ request, length }, { conversation }) =>
  html("a.id", { key: request, href: link({ conversation, request }) }, `m${length}`);
