// How fast the conversation's model is, and why its view was continued.

import { card, html, note } from "./dom.js";
import { count } from "./format.js";

export function pace({ summary, speeds }) {
  const reason = ({ reason: key, words, count: times }) =>
    html("li", { key }, html("strong", `${words[0].toUpperCase()}${words.slice(1)}`), html("span.figure", count(times)));
  const speed = ({ model, rates, policy }) => [html("p", `${model} ${rates}.`), note(policy)];
  const reasons = summary.reasons.length ? html("ul.causes", summary.reasons.map(reason)) : note("It never was.");
  return html(
    "div.pair",
    card("Speed", null, speeds.length ? speeds.map(speed) : note("It has not been measured yet.")),
    card("Why it was continued", null, reasons),
  );
}
