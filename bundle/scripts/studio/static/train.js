// The screen for training, its report and promotion.

import { action } from "./actions.js";
import { get, request } from "./api.js";
import { announce, ask, html, placeholder, renew, section, show } from "./dom.js";
import { progressSection } from "./progress.js";

const STATES = {
  none: "No model has been trained here yet.",
  running: "Training. It goes on if you close this page.",
  stopped: "The run has stopped. Its log says why.",
  finished: "The model is trained, and now drafts your outlines.",
};

export class Train {
  constructor() {
    [this.top, this.run, this.stage] = [html("div"), html("div"), html("div", { class: "stage" })];
    this.element = html("div", { class: "train" }, html("aside", {}, this.top, this.run), this.stage);
  }

  start() {
    return this.refresh();
  }

  async send(method, body) {
    await request(method, "training", body);
    await this.refresh();
  }

  async promote(force) {
    const reason = force ? await ask("Why should it be the champion all the same?") : "";
    if (reason === null) return;
    announce("Promoting…", "note");
    announce(await request("POST", "training/promotion", { force, reason }), "note");
  }

  async refresh() {
    const { state, share, line, log, folder } = await get("training");
    const only = (...states) => ({ disabled: !states.includes(state) });
    const run = section(
      "Model",
      html("p", { class: `status ${state}`, role: "status" }, STATES[state]),
      state === "running" && html("label", { class: "meter" }, line || "Reading the scans", html("progress", { value: share })),
      action("n", "Train a new model", () => this.send("POST", {}), { class: state === "none" && "primary", ...only("none", "stopped", "finished") }),
      action("s", "Stop", () => this.send("DELETE"), only("running")),
      action("r", "Resume", () => this.send("POST", { resume: true }), only("stopped")),
      action("p", "Make it the champion", () => this.promote(false), { class: state === "finished" && "primary", ...only("finished") }),
      action("f", "Promote despite objections", () => this.promote(true), only("finished")),
      html("p", { class: "quiet" }, folder),
    );
    renew(this.top, await progressSection());
    renew(this.run, run);
    if (state !== "finished") show(this.stage, log ? html("pre", {}, log) : placeholder("The log and the report will be here."));
    else if (!this.stage.querySelector("iframe")) show(this.stage, html("iframe", { src: "api/training/report", title: "Report" }));
  }
}
