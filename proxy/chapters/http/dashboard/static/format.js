const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const UNITS = [["d", 86400], ["h", 3600], ["min", 60]];

export const count = (value) => value?.toLocaleString("en") ?? "unknown";
export const short = (value) => compact.format(value);
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share, digits = 0) => (share == null ? "–" : `${(share * 100).toFixed(digits)}%`);
export const clock = (time) => new Date(time * 1000).toLocaleTimeString();

export const date = (time) => new Date(time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function seconds(value) {
  if (value == null) return "–";
  if (value >= 7200) return `${(value / 3600).toFixed(1)} h`;
  return value < 120 ? `${value.toFixed(value < 1 ? 2 : 1)} s` : `${(value / 60).toFixed(1)} min`;
}

export function ago(time) {
  const passed = Date.now() / 1000 - time;
  const unit = UNITS.find(([, size]) => passed >= size);
  return unit ? `${Math.floor(passed / unit[1])} ${unit[0]} ago` : "just now";
}
