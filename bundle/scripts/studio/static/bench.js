// What outlining and reviewing share: a list of scans, the editor, and the frames of a cine.

import { action, enqueue } from "./actions.js";
import { get } from "./api.js";
import { announce, html, placeholder, renew, shortName, show } from "./dom.js";
import { Editor } from "./editor.js";

export class Bench {
  // A subclass gives `firstStep(view)`, `onStep(step)`, `verdict()`, `summary()` and `emptyText`.
  constructor({ screen, shelf, filters }) {
    Object.assign(this, { screen, shelf, items: [], view: null, isPlaying: false });
    this.editor = new Editor({ shelf, onStep: (step) => this.onStep(step) });
    const change = ({ target }) => (target.blur(), enqueue(() => this.start()));
    const options = Object.entries(filters).map(([value, text]) => html("option", { value }, text));
    this.filter = html("select", { "aria-label": "Show", on: { change } }, options);
    this.search = html("input", { type: "search", placeholder: "Find", "aria-label": "Find", on: { change } });
    this.slider = html("input", { type: "range", list: "marked", "aria-label": "Frame", on: { input: () => this.scrub() } });
    this.ticks = html("datalist", { id: "marked" });
    for (const name of ["top", "list", "stage", "title", "counter", "cine", "decision"]) {
      this[name] = html("div", { class: name });
    }
    const steps = [action("ArrowLeft", "Back", () => this.advance(-1)), action("ArrowRight", "Skip", () => this.advance(1))];
    show(
      this.cine,
      action(" ", "Play", () => this.play()),
      action(",", "Earlier", () => this.turnTo(this.view.frame - 1)),
      action(".", "Later", () => this.turnTo(this.view.frame + 1)),
      this.slider,
      this.ticks,
      this.counter,
    ).hidden = true;
    this.element = html(
      "div",
      { class: "bench" },
      html("aside", {}, this.top, html("div", { class: "pairs" }, this.filter, this.search, steps), this.list),
      html("div", { class: "centre" }, this.title, this.stage, this.cine),
      html("aside", {}, this.decision, this.editor.panel),
    );
  }

  async start(key) {
    this.items = [];
    await this.loadMore();
    await this.open(key ?? this.items[0]?.key);
    await this.refresh();
  }

  close() {
    this.isPlaying = false;
  }

  async refresh() {
    renew(this.top, await this.summary());
  }

  async loadMore() {
    const query = { show: this.filter.value, search: this.search.value, after: this.items.at(-1)?.key };
    const known = new Set(this.items.map((item) => item.key));
    this.items.push(...(await get(this.shelf, query)).filter((item) => !known.has(item.key)));
  }

  get place() {
    return this.items.findIndex((item) => item.key === this.key);
  }

  async advance(by) {
    if (this.place + by >= this.items.length) await this.loadMore();
    const next = this.items[this.place + by];
    if (next) return this.open(next.key);
    announce(by > 0 ? "That was the last scan of this list." : "This is the first scan of this list.", "note");
  }

  async open(key, frame) {
    Object.assign(this, { key, isPlaying: false });
    history.replaceState(null, "", `#${this.screen}/${key ?? ""}`);
    try {
      if (!key) throw new Error(this.emptyText);
      await this.load(frame);
    } catch (error) {
      this.view = null;
      show(this.stage, placeholder(error.message));
      show(this.editor.panel);
      this.render();
    }
    this.list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  // While a cine plays, nothing is drafted or prepared for its frames.
  async load(frame) {
    const later = this.items.slice(this.place + 1, this.place + 3).map((item) => item.key);
    const view = await get(`${this.shelf}/${this.key}`, { frame, ahead: this.isPlaying ? [] : ["", ...later] });
    if (!this.editor.viewer.element.isConnected) show(this.stage, this.editor.viewer.element);
    await this.editor.open(view, this.firstStep(view));
    this.view = view;
    this.render();
  }

  async turnTo(frame) {
    this.isPlaying = false;
    await this.load((frame + this.view.frames) % this.view.frames);
  }

  scrub() {
    this.wanted = this.slider.valueAsNumber;
    enqueue(() => this.wanted !== this.view.frame && this.turnTo(this.wanted));
  }

  async play() {
    if (this.isPlaying) return this.turnTo(this.view.frame);
    this.isPlaying = true;
    const run = (this.run = {});
    const isOn = () => this.isPlaying && this.run === run;
    (async () => {
      const [first, began] = [this.view.frame, performance.now()];
      while (isOn()) {
        // Frames are dropped to keep the scan's own pace.
        const { frame_ms, frames } = this.view;
        const due = (first + Math.floor((performance.now() - began) / frame_ms)) % frames;
        const pause = new Promise((resolve) => setTimeout(resolve, frame_ms / 4));
        await enqueue(() => isOn() && due !== this.view.frame && this.load(due).catch(this.halt));
        await pause;
      }
    })();
  }

  halt = (error) => {
    this.isPlaying = false;
    throw error;
  };

  // Runs a change. If another tab was first, it shows that tab's work and says so.
  async unlessStale(change) {
    try {
      return await change();
    } catch (error) {
      if (error.isStale) await this.open(this.key, this.staleFrame?.());
      throw error;
    }
  }

  update(item) {
    Object.assign(this.items[this.place] ?? {}, { state: item.state, tags: item.tags ?? [] });
    this.render();
  }

  render() {
    const { view } = this;
    const rows = this.items.map(({ key, name, group, state, tags }, index) => [
      group !== (this.items[index - 1]?.group ?? "") && html("h3", {}, group || "No study"),
      html(
        "button",
        { class: state, "aria-current": key === this.key, on: { click: () => enqueue(() => this.open(key)) }, title: name },
        html("span", {}, shortName(name.split("/").at(-1))),
        html("small", { class: tags[0] }, [...tags, state].filter((word) => word && !/todo|pending/.test(word)).join(" · ")),
      ),
    ]);
    if (!this.isPlaying) show(this.list, rows);
    show(this.title, view?.group && html("b", {}, view.group), shortName(view?.name ?? this.items[this.place]?.name));
    show(this.decision, view && this.verdict());
    this.cine.hidden = !(view?.frames > 1);
    for (const button of this.cine.querySelectorAll("button")) button.disabled = this.cine.hidden;
    if (this.cine.hidden) return;
    Object.assign(this.slider, { max: view.frames - 1, value: view.frame });
    show(this.ticks, view.marked.map((value) => html("option", { value })));
    show(this.cine.querySelector("span"), this.isPlaying ? "Pause" : "Play");
    show(this.counter, `Frame ${view.frame + 1} of ${view.frames} · ${view.marked.length} marked`);
  }
}
