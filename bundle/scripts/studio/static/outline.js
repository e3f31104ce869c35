// The screen for outlining. Every change is saved at once.

import { action } from "./actions.js";
import { get, request } from "./api.js";
import { Bench } from "./bench.js";
import { announce, ask, html, section } from "./dom.js";
import { progressSection } from "./progress.js";

const FILTERS = { todo: "To do", outlined: "Outlined", normal: "Normal", all: "All" };
const SAVED = { drawn: "Outline saved", guided: "Draft accepted and saved", normal: "Saved as normal" };
const CARRIED = "Carried from another frame. It is saved once you accept or change it.";

export class Outline extends Bench {
  carried = {};
  emptyText = "There is no scan in this list. Choose All, or clear the search, to see the others.";

  constructor() {
    super({ screen: "outline", shelf: "scans", filters: FILTERS });
    this.editor.classActions = () => [
      action("c", "Add class", () => this.nameClass(this.view.classes.length)),
      action("r", "Rename", () => this.nameClass(this.editor.number)),
    ];
  }

  get address() {
    return `scans/${this.key}/${this.view.frame}`;
  }

  staleFrame() {
    return this.view.frame;
  }

  // Carried drafts stay in the page, by frame, until they are accepted or another scan is opened.
  open(key, frame) {
    if (key !== this.key) this.carried = {};
    return super.open(key, frame);
  }

  firstStep({ drawing, kind, frame }) {
    this.visit = `${Math.random()}`;
    return { drawing: (kind === "none" && this.carried[frame]) || drawing, kind };
  }

  // A step of the kind `none` is no outline, though it may show the model's draft.
  async onStep({ drawing, kind }) {
    const outline = { mask: kind === "none" ? null : drawing.mask, is_normal: kind === "normal", is_guided: kind === "guided" };
    const change = { ...outline, seen: this.view.revision, visit: this.visit };
    const saved = await this.unlessStale(() => request("PUT", this.address, change));
    this.view = { ...saved, note: this.view.note };
    this.update(saved);
    this.refresh().catch(() => {});
  }

  async accept() {
    const { drawing, kind } = this.editor.step;
    if (this.view.kind === "none") {
      if (!drawing.paths.length) throw new Error("Nothing is outlined. If this scan is normal, press N.");
      await this.editor.push({ drawing, kind: kind === "none" ? "guided" : kind });
    }
    await this.advance(1);
  }

  async markNormal() {
    await this.editor.edit({ tool: "clear" }, null, "normal");
    await this.advance(1);
  }

  async carry() {
    announce("Carrying the outlines…", "note");
    this.carried = await get(`carried/${this.key}`);
    announce(`Frames drafted: ${Object.keys(this.carried).length}. Play them, and correct any that is wrong.`, "note");
    await this.turnTo(this.view.frame);
  }

  async acceptCarried() {
    const masks = Object.fromEntries(Object.entries(this.carried).map(([frame, { mask }]) => [frame, mask]));
    announce(`Frames saved: ${await request("PUT", `carried/${this.key}`, { masks })}.`, "note");
    this.carried = {};
    await this.turnTo(this.view.frame);
  }

  async restore() {
    const versions = Object.entries(this.view.versions);
    const options = versions.map(([value, time]) => html("option", { value }, new Date(time).toLocaleString()));
    const version = await ask("Restore the outline saved at", html("select", {}, options));
    if (!version) return;
    const change = { version, seen: this.view.revision };
    this.update(await this.unlessStale(() => request("POST", `${this.address}/restore`, change)));
    await this.load(this.view.frame);
  }

  async nameClass(number) {
    const name = await ask(`The name of class ${number}`);
    if (!name) return;
    await request("PUT", "scans/classes", { number, name });
    this.editor.number = number;
    await this.load(this.view.frame);
  }

  summary() {
    return progressSection();
  }

  verdict() {
    const { kind, locked, note, versions, frame, frames } = this.view;
    const hint = (this.carried[frame] && CARRIED) || note || "Drag a box around the lesion, or click inside it.";
    const drafts = Object.keys(this.carried).length;
    return section(
      "This scan",
      html("p", { class: `status ${kind}`, role: "status" }, locked || SAVED[kind] || hint),
      action("Enter", "Done, next", () => this.accept(), { class: "primary decides" }),
      action("n", frames > 1 ? "This frame is normal" : "Normal", () => this.markNormal(), { class: "decides" }),
      frames > 1 && action("k", "Carry through the cine", () => this.carry()),
      drafts > 0 && action("j", "Accept all carried drafts", () => this.acceptCarried(), { class: "decides" }),
      action("l", "Earlier outlines", () => this.restore(), { disabled: !Object.keys(versions).length }),
    );
  }
}
