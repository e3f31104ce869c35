// The screen for reviewing. Corrections stay in the page until the reviewer signs them.

import { action } from "./actions.js";
import { get, request } from "./api.js";
import { Bench } from "./bench.js";
import { announce, ask, html, section } from "./dom.js";
import { meter } from "./progress.js";

const FILTERS = { pending: "Waiting", accepted: "Accepted", corrected: "Corrected", rejected: "Rejected", all: "All" };
const OUTCOMES = { found: "Lesion found", none: "No lesion", withheld: "The model cannot tell. Any outline is a guess" };

// For each result with unsigned corrections: the revision that they were made on, and each frame's drawing.
const unsigned = new Map();
addEventListener("beforeunload", (event) => unsigned.size && event.preventDefault());

export class Review extends Bench {
  emptyText = "There is no result in this list. Choose All, or clear the search, to see the others.";

  constructor({ has_dataset }) {
    super({ screen: "review", shelf: "results", filters: FILTERS });
    this.hasDataset = has_dataset;
  }

  // A decision is on the revision that was first shown, whichever frames have been looked at since.
  async open(key, frame) {
    this.seen = unsigned.get(key)?.seen;
    await super.open(key, frame);
  }

  firstStep({ key, frame, drawing, revision, outcome }) {
    this.seen ??= revision;
    const corrected = unsigned.get(key)?.drawings[frame];
    return { drawing: corrected ?? drawing, kind: outcome === "withheld" && !corrected ? "none" : "drawn" };
  }

  onStep({ drawing }) {
    const drawings = { ...unsigned.get(this.key)?.drawings, [this.view.frame]: drawing };
    if (drawing.mask === this.view.drawing.mask) delete drawings[this.view.frame];
    if (Object.keys(drawings).length) unsigned.set(this.key, { seen: this.seen, drawings });
    else unsigned.delete(this.key);
    this.render();
  }

  async sign() {
    const name = (await ask("Your name, as the results will carry it"))?.trim();
    if (name) sessionStorage.reviewer = name;
    await this.refresh();
  }

  async decide(decision, { is_normal = false } = {}) {
    if (!sessionStorage.reviewer) await this.sign();
    if (!sessionStorage.reviewer) return;
    const { key } = this;
    const drawings = Object.entries((decision === "corrected" && unsigned.get(key)?.drawings) || {});
    const masks = Object.fromEntries(drawings.map(([frame, { mask }]) => [frame, mask]));
    const choice = { decision, masks, is_normal, person: sessionStorage.reviewer, seen: this.seen };
    const forget = (error) => (error.isStale && unsigned.delete(key), Promise.reject(error));
    const item = await this.unlessStale(() => request("PUT", `results/${key}`, choice).catch(forget));
    unsigned.delete(key);
    this.update(item);
    this.refresh().catch(() => {});
    const isLast = this.place === this.items.length - 1;
    if (decision === "pending" || isLast) await this.open(key);
    if (decision !== "pending") await this.advance(1);
  }

  async addToTraining() {
    const { added, failures } = await request("POST", "results/training");
    announce([`Added to the training folder: ${added}.`, ...failures].join("\n"), failures.length ? "error" : "note");
  }

  // While nothing is shown, results that arrive are taken up.
  async refresh() {
    await super.refresh();
    if (this.key) return;
    await this.loadMore();
    if (this.items.length) await this.open(this.items[0].key);
  }

  async summary() {
    const { decided, failed, failures } = await get("results/progress");
    const list = () => announce(failures.join("\n"));
    return section(
      "Results",
      meter(`of ${decided.goal} decided`, decided),
      failed > 0 && action("w", `${failed} failed, without a result`, list, { class: "flags" }),
      action("s", sessionStorage.reviewer ?? "Sign in", () => this.sign()),
      this.hasDataset && action("m", "Add approved to training", () => this.addToTraining()),
    );
  }

  verdict() {
    const { outcome, flags, state, reviewer, model, marked } = this.view;
    const isCorrected = unsigned.has(this.key);
    const decide = (key, label, decision, options) =>
      action(key, label, () => this.decide(isCorrected && decision === "accepted" ? "corrected" : decision, options), {
        class: key === "Enter" ? "primary decides" : "decides",
      });
    const signed = state !== "pending" && `${state[0].toUpperCase()}${state.slice(1)} by ${reviewer}`;
    return section(
      "This result",
      html("p", { class: `status ${outcome}`, role: "status" }, isCorrected ? "Corrected, not yet signed" : signed || OUTCOMES[outcome]),
      decide("Enter", isCorrected ? "Sign the correction" : marked.length ? "Accept" : "Accept: no lesion", "accepted"),
      html("div", { class: "pairs" }, decide("n", "No lesion", "corrected", { is_normal: true }), decide("r", "Reject", "rejected")),
      signed && decide("u", "Take the decision back", "pending"),
      html("ul", { class: "flags" }, flags.map((flag) => html("li", {}, flag))),
      html("p", { class: "quiet" }, `Model: ${model}`),
    );
  }
}
