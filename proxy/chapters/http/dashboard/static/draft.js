// A proposal of chapters while a person edits it. Nothing here touches the page or the proxy.

export class Draft {
  chapters = []; // each { first, last, title, summary }, with the chapter that was `proposed`, if any
  results = [];
  inline = new Set();
  note = "";
  start = 0;
  end = 0;

  /** Takes in the latest proposal, keeping every edit. Returns whether the conversation had moved on. */
  follow(proposal) {
    const [start, end] = [proposal[0].first, proposal.at(-1).last];
    if (start === this.start && end === this.end) return false;
    const kept = this.chapters.filter((chapter) => chapter.last >= start && chapter.first <= end);
    for (const each of kept) this.resize(each, Math.max(each.first, start), Math.min(each.last, end));
    const covered = Math.max(0, ...kept.map((chapter) => chapter.last));
    const added = proposal
      .filter((each) => each.last > covered)
      .map((each) => (each.first > covered ? { ...each, proposed: each } : blank(covered + 1, each.last)));
    const results = proposal.flatMap((each) => each.results);
    Object.assign(this, { start, end, results, chapters: [...kept, ...added] });
    return true;
  }

  resultsIn({ first, last }) {
    return this.results.filter(({ message }) => first <= message && message <= last);
  }

  /** A label that nobody typed describes the old range, so it is left for the proxy to write again. */
  resize(chapter, first, last) {
    if (first === chapter.first && last === chapter.last) return;
    Object.assign(chapter, { first, last, title: typed(chapter, "title"), summary: typed(chapter, "summary") });
    delete chapter.proposed;
  }

  /** The end of the step nearest the middle. Where no step shows, as in a chat without tools, the middle itself. */
  middle(chapter) {
    const numbers = new Set(this.resultsIn(chapter).map(({ message }) => message));
    const ends = [...numbers].filter((number) => number < chapter.last && !numbers.has(number + 1));
    const half = Math.floor((chapter.first + chapter.last - 1) / 2);
    if (!numbers.size && half >= chapter.first) return half;
    return ends.toSorted((one, other) => Math.abs(one - half) - Math.abs(other - half))[0];
  }

  split(at) {
    const chapter = this.chapters[at];
    const cut = this.middle(chapter);
    this.chapters.splice(at + 1, 0, blank(cut + 1, chapter.last));
    this.resize(chapter, chapter.first, cut);
  }

  /** With the chapter after it. */
  merge(at) {
    const [chapter, [next]] = [this.chapters[at], this.chapters.splice(at + 1, 1)];
    const both = (name) => [typed(chapter, name), typed(next, name)].filter(Boolean).join("; ");
    this.chapters[at] = { first: chapter.first, last: next.last, title: both("title"), summary: both("summary") };
  }

  /** The arguments of `continue`. */
  command() {
    const inline = this.results.filter(({ message }) => this.inline.has(message)).map(({ message }) => `m${message}`);
    return { chapter: this.chapters.map(line).join("\n"), inline: inline.join(), note: this.note };
  }
}

const blank = (first, last) => ({ first, last, title: "", summary: "" });
const typed = (chapter, name) => (chapter[name] === chapter.proposed?.[name] ? "" : chapter[name]);

function line(chapter) {
  const labels = ["title", "summary"].map((name) => typed(chapter, name).replaceAll("|", "\\|"));
  return `m${chapter.first}-m${chapter.last}: ${labels.join(" | ")}`;
}
