// A bar for each request, cached below and uncached above, against the window. Events are marked over it.

import { html, svg } from "./dom.js";
import { count, short } from "./format.js";

const HEIGHT = 240, TOP = 38, BOTTOM = 20, LEFT = 36, WIDEST_BAR = 28, CARD_EDGES = 39;
const MARKS = [
  { name: "continuation", shape: "M0-5L5 0 0 5-5 0z", applies: (request) => request.continuations.length },
  { name: "deferral", shape: "M-5-4H5L0 5z", applies: (request) => request.deferrals.length },
  { name: "recall", shape: "M-3.5-3.5h7v7h-7z", applies: (request) => request.recalls },
  {
    name: "miss",
    shape: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    applies: (request) => request.misses.some((miss) => miss.cause !== "continuation"),
  },
  {
    name: "failure",
    shape: "M-5-3l2-2 3 3 3-3 2 2-3 3 3 3-2 2-3-3-3 3-2-2 3-3z",
    applies: (request) => ![200, 499].includes(request.status),
  },
];

export function legend() {
  const icon = ({ name, shape }) => svg("svg", { viewBox: "-6 -6 12 12" }, svg(`path.${name}`, { d: shape }));
  return html(
    "ul.legend",
    ["cached", "uncached"].map((name) => html("li", html(`i.swatch.${name}`), name)),
    MARKS.map((mark) => html("li", icon(mark), mark.name)),
  );
}

/** `point` is told the id of the request under the pointer, and `pick` gives the link that a request's bar follows. */
export function chart(requests, chosen, point, pick) {
  const width = Math.max(2 * LEFT, document.getElementById("page").clientWidth - CARD_EDGES);
  const leave = () => point(null);
  const on = { pointerleave: leave, focusout: leave, click: leave };
  return html("div.chart", { on }, drawing(requests, width, chosen, point, pick));
}

function drawing(requests, width, chosen, point, pick) {
  const most = Math.max(1, ...requests.flatMap((request) => [request.window ?? 0, size(request)]));
  const step = Math.min((width - LEFT) / requests.length, WIDEST_BAR);
  const x = (index) => LEFT + index * step;
  const y = (tokens) => HEIGHT - BOTTOM - (tokens / most) * (HEIGHT - TOP - BOTTOM);
  const column = (request, index) => {
    const on = { pointerenter: () => point(request.id), focus: () => point(request.id) };
    const label = `m${request.length}: ${count(request.cached)} of ${count(request.prompt)} cached`;
    return svg(
      request === chosen ? "a.chosen" : "a",
      { key: request.id, href: pick(request), "aria-label": label, transform: `translate(${x(index)})`, on },
      bar(request, step, y),
    );
  };
  const every = Math.ceil(64 / step);
  const label = (request, index) =>
    index % every === 0 && x(index) < width - 24 &&
    svg("text.middle", { x: x(index + 0.5), y: HEIGHT - 4 }, `m${request.length}`);
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${HEIGHT}`, height: HEIGHT },
    svg("g", grid(most, width, y), requests.map(label)),
    svg("g", requests.map(column)),
    svg("g", windowLine(requests, width, x, y)),
  );
}

const size = (request) => request.prompt ?? request.metered ?? 0;

function bar(request, step, y) {
  const gap = step > 4 ? step * 0.16 : 0;
  const box = (name, from, to) =>
    svg(`rect.${name}`, { x: gap / 2, width: step - gap, y: y(to), height: Math.max(0, y(from) - y(to)) });
  const marks = MARKS.filter((mark) => mark.applies(request));
  return [
    svg("rect.column", { width: step, height: HEIGHT - BOTTOM }),
    marks.length && svg("line.stem", { x1: step / 2, x2: step / 2, y1: 8, y2: y(size(request)) }),
    request.cached == null
      ? box("unreported", 0, size(request))
      : [box("cached", 0, request.cached), box("uncached", request.cached, size(request))],
    marks.map(({ name, shape }, row) =>
      svg(`path.${name}`, { d: shape, transform: `translate(${step / 2} ${8 + 12 * row})` }),
    ),
  ];
}

function grid(most, width, y) {
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  const step = unit * [1, 2, 5, 10].find((factor) => most / (unit * factor) <= 5);
  return Array.from({ length: Math.ceil(most / step) }, (_, index) => index * step).map((tokens) => [
    svg("line.rule", { x1: LEFT, x2: width, y1: y(tokens), y2: y(tokens) }),
    svg("text.end", { x: LEFT - 8, y: y(tokens) + 4 }, short(tokens)),
  ]);
}

/** In steps, since a server may come back with another window. */
function windowLine(requests, width, x, y) {
  const known = [...requests.entries()].filter(([, request]) => request.window);
  if (!known.length) return null;
  const steps = known.map(([index, request]) => `H${x(index)}V${y(request.window)}`).join("");
  const last = known.at(-1)[1].window;
  return [
    svg("path.window", { d: `M${LEFT} ${y(known[0][1].window)}${steps}H${width}` }),
    svg("text.end.halo", { x: width, y: y(last) - 5 }, `window ${count(last)}`),
  ];
}
