// A proposal of chapters while a person edits it. Nothing here touches the page or the proxy.

let lastKey = 0;

export class Draft {
  chapters = []; // each { key, first, last, title, summary }, with the chapter that was `proposed`, if any
  overtaken = []; // a line for each typed chapter whose messages have been archived without it
  results = [];
  inline = new Set();
  note = null;
  start = 0;
  end = 0;
  isEdited = false;
  isSending = false;
  error = null;
  atFault = null; // the chapter that `error` is about
  receipt = null;

  constructor(conversation) {
    this.conversation = conversation;
  }

  /** Takes in the latest proposal. Nothing typed is dropped, and a range that makes no sense is left to its author. */
  follow({ chapters: proposal, note }) {
    const [start, end] = [proposal[0].first, proposal.at(-1).last];
    if (start > this.start) this.#giveUpBefore(start);
    const covered = Math.max(this.end, ...this.chapters.map(({ last }) => last).filter((last) => last <= end));
    for (const each of proposal.filter(({ last }) => last > covered || !this.chapters.length)) {
      const isWhole = each.first > covered || !this.chapters.length;
      this.chapters.push(isWhole ? { ...each, key: ++lastKey, proposed: each } : blank(covered + 1, each.last));
    }
    Object.assign(this, { start, end, atFault: null, results: proposal.flatMap((each) => each.results) });
    this.note ??= note;
  }

  #giveUpBefore(start) {
    const begun = this.chapters.filter(({ first, last }) => first < start && first <= last);
    for (const chapter of begun) {
      const labels = [typed(chapter, "title"), typed(chapter, "summary")].filter(Boolean).join(" | ");
      if (chapter.last >= start) this.resize(chapter, { first: start });
      else if (labels) this.overtaken.push(`${range(chapter)} ${labels}`);
    }
    this.chapters = this.chapters.filter((chapter) => !begun.includes(chapter) || chapter.last >= start);
  }

  noteOvertaken() {
    this.note = [this.note, ...this.overtaken.splice(0)].filter(Boolean).join("\n");
  }

  /** The proxy names the chapter at fault before any other range. */
  refuse(error) {
    const [named] = error.message.match(/m\d+-m\d+/) ?? [];
    Object.assign(this, { error, atFault: this.chapters.findLast((chapter) => range(chapter) === named) });
  }

  resultsIn({ first, last }) {
    return this.results.filter(({ message }) => first <= message && message <= last);
  }

  /** A label that nobody typed describes the old range, so it is left for the proxy to write again. */
  resize(chapter, edges) {
    Object.assign(chapter, edges, { title: typed(chapter, "title"), summary: typed(chapter, "summary") });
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
    this.resize(chapter, { last: cut });
  }

  /** With the chapter after it. */
  merge(at) {
    const [chapter, [next]] = [this.chapters[at], this.chapters.splice(at + 1, 1)];
    const both = (name) => [typed(chapter, name), typed(next, name)].filter(Boolean).join("; ");
    this.chapters[at] = {
      ...blank(chapter.first, next.last),
      key: chapter.key,
      title: both("title"),
      summary: both("summary"),
    };
  }

  /** The arguments of `continue`. */
  command() {
    const inline = this.results.filter(({ message }) => this.inline.has(message)).map(({ message }) => `m${message}`);
    return { chapter: [...this.chapters.map(line), "rest"].join("\n"), inline: inline.join(), note: this.note };
  }
}

const blank = (first, last) => ({ key: ++lastKey, first, last, title: "", summary: "" });
const range = ({ first, last }) => `m${first}-m${last}`;
const typed = (chapter, name) => (chapter[name] === chapter.proposed?.[name] ? "" : chapter[name]);

function line(chapter) {
  const labels = ["title", "summary"].map((name) => typed(chapter, name).replaceAll("|", "\\|"));
  return `${range(chapter)}: ${labels.join(" | ")}`;
}
