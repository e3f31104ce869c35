// The screen for ticking many normal scans at once.

import { action } from "./actions.js";
import { get, request } from "./api.js";
import { announce, html, placeholder, shortName, show } from "./dom.js";

const [TILE_WIDTH, TILE_HEIGHT] = [215, 190];

export class Normals {
  constructor() {
    this.grid = html("div", { class: "grid" });
    const bar = html(
      "div",
      { class: "bar" },
      html("p", {}, "Tick the scans that show no lesion."),
      action("ArrowLeft", "", () => this.move(-1), { "aria-label": "Left" }),
      action("ArrowRight", "", () => this.move(1), { "aria-label": "Right" }),
      action("ArrowUp", "", () => this.move(-this.columns), { "aria-label": "Up" }),
      action("ArrowDown", "", () => this.move(this.columns), { "aria-label": "Down" }),
      action(" ", "Tick", () => this.grid.children[this.at]?.click()),
      action("a", "Tick all", () => this.tickAll()),
      action("Enter", "Save as normal, next page", () => this.save(), { class: "primary decides" }),
    );
    this.element = html("div", { class: "normals" }, bar, this.grid);
  }

  // A page holds what fits on the screen, so that "Tick all" ticks nothing unseen.
  async start() {
    this.columns = Math.max(1, Math.floor(this.grid.clientWidth / TILE_WIDTH));
    const rows = Math.max(1, Math.round(this.grid.clientHeight / TILE_HEIGHT));
    this.grid.style.gridTemplate = `repeat(${rows}, minmax(0, 1fr)) / repeat(${this.columns}, minmax(0, 1fr))`;
    const after = this.items?.at(-1)?.key;
    this.items = (await get("scans", { show: "todo", after })).slice(0, rows * this.columns);
    show(this.grid, this.items.map((item) => this.tile(item)));
    if (!this.items.length) show(this.grid, placeholder("There are no more scans to look at."));
    this.at = 0;
    this.move(0);
  }

  tile({ key, name }) {
    const image = html("img", { src: `api/scans/${key}/thumbnail`, alt: "It cannot be read." });
    const click = () => (tile.blur(), this.tick(tile, tile.ariaPressed !== "true"));
    const tile = html("button", { "aria-pressed": "false", "data-scan": key, on: { click } }, image, html("span", {}, shortName(name)));
    return tile;
  }

  // Only a picture that has been shown can be called normal.
  tick(tile, isTicked) {
    tile.ariaPressed = isTicked && tile.querySelector("img").naturalWidth > 0;
  }

  tickAll() {
    const isTicked = !this.grid.querySelector("[aria-pressed=true]");
    for (const tile of this.grid.querySelectorAll("button")) this.tick(tile, isTicked);
  }

  move(by) {
    this.at = Math.max(0, Math.min(this.items.length - 1, this.at + by));
    [...this.grid.children].forEach((tile, index) => tile.classList.toggle("at", index === this.at));
  }

  async save() {
    const ticked = [...this.grid.querySelectorAll("[aria-pressed=true]")];
    const failures = [];
    for (const tile of ticked) {
      try {
        const { key, frame, kind, revision } = await get(`scans/${tile.dataset.scan}`);
        if (kind !== "none") throw new Error("It was outlined meanwhile.");
        await request("PUT", `scans/${key}/${frame}`, { is_normal: true, seen: revision });
      } catch (error) {
        failures.push(`${tile.lastChild.textContent}: ${error.message}`);
      }
    }
    announce([`Saved as normal: ${ticked.length - failures.length}.`, ...failures].join("\n"), failures.length ? "error" : "note");
    await this.start();
  }
}
