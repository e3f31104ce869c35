// The tools that change a frame's mask, and undo. The server does the drawing.

import { action, enqueue } from "./actions.js";
import { request } from "./api.js";
import { html, section, show, svg } from "./dom.js";
import { Viewer } from "./viewer.js";

const TOOLS = [
  ["b", "Box or click", "outliner"],
  ["x", "Click away", "away"],
  ["d", "Brush", "brush"],
  ["e", "Eraser", "eraser"],
  ["h", "Pan", "pan"],
];

function boxOf(points) {
  const [rows, columns] = [0, 1].map((axis) => [points[0][axis], points.at(-1)[axis]]);
  return [Math.min(...rows), Math.min(...columns), Math.max(...rows), Math.max(...columns)];
}

export class Editor {
  // A step is a `drawing`, with its `kind` and the `prompts` that made it. `onStep(step)` must succeed for it to count.
  constructor({ shelf, onStep }) {
    Object.assign(this, { shelf, onStep, tool: "outliner", number: 1, radius: 4 });
    this.viewer = new Viewer({
      onStroke: (points, gesture) => {
        const { view } = this.viewer;
        enqueue(() => view === this.viewer.view && this.stroke(points, gesture));
      },
      preview: (points) => this.preview(points),
      isPanning: () => this.tool === "pan",
    });
    this.panel = html("div");
  }

  get step() {
    return this.steps[this.at];
  }

  async open(view, step) {
    await this.viewer.open(view, `api/${this.shelf}/${view.key}/${view.frame}/picture`);
    Object.assign(this, { view, steps: [step], at: 0, number: Math.min(this.number, view.classes.length - 1) });
    this.render();
  }

  async stroke(points, { isDrag, isAlternative }) {
    const { drawing, prompts } = this.step;
    if (this.tool === "brush" || this.tool === "eraser") {
      return this.edit({ tool: isAlternative ? "eraser" : this.tool, points, radius_px: this.radius });
    }
    const [row, column] = points[0];
    if (!isDrag && !(row >= 0 && column >= 0 && row < this.view.shape[0] && column < this.view.shape[1])) return;
    const begun = (!isDrag && prompts) || { mask: drawing.mask, box: isDrag ? boxOf(points) : null, clicks: [] };
    const click = [row, column, this.tool === "outliner" && !isAlternative];
    const next = { ...begun, clicks: isDrag ? [] : [...begun.clicks, click] };
    await this.edit({ tool: "outliner", ...next }, next.box || next.clicks[0][2] ? next : null);
  }

  async edit(change, prompts = null, kind = "drawn") {
    const { key, frame, locked } = this.view;
    if (locked) throw new Error(locked);
    const edit = { mask: this.step.drawing.mask, number: this.number, ...change };
    const drawing = await request("POST", `${this.shelf}/${key}/${frame}/edit`, edit);
    if (drawing.mask !== this.step.drawing.mask || prompts || kind !== "drawn") await this.push({ drawing, prompts, kind });
  }

  async push(step) {
    await this.onStep(step);
    this.steps.splice(++this.at, Infinity, step);
    this.render();
  }

  async travel(by) {
    if (!this.steps[this.at + by]) return;
    await this.onStep(this.steps[this.at + by]);
    this.at += by;
    this.render();
  }

  preview(points) {
    if (this.tool === "brush" || this.tool === "eraser") {
      const d = `M${[points[0], ...points].map(([row, column]) => [column, row]).join("L")}`;
      return svg("path", { class: "stroke", d, "stroke-width": 2 * this.radius });
    }
    const [y, x, bottom, right] = boxOf(points);
    return svg("rect", { class: "box", x, y, width: right - x, height: bottom - y });
  }

  set(values) {
    Object.assign(this, values);
    if (values.number) this.step.prompts = null;
    this.render();
  }

  render() {
    const { viewer } = this;
    viewer.draw(this.step.drawing, this.step.prompts ?? {});
    viewer.element.classList.toggle("draft", this.step.kind === "none");
    viewer.element.dataset.tool = this.tool;
    const choice = (key, label, name, value) =>
      action(key, label, () => this.set({ [name]: value }), { "aria-pressed": `${this[name] === value}` });
    const classes = this.view.classes.slice(1).map(({ name, colour }, index) => {
      const swatch = svg("svg", { class: "swatch" }, svg("circle", { cx: 5, cy: 5, r: 5, fill: colour }));
      return choice(index < 9 ? `${index + 1}` : "", [swatch, name], "number", index + 1);
    });
    const tools = [
      TOOLS.map(([key, label, tool]) => choice(key, label, "tool", tool)),
      action("a", "Next lesion", () => this.set({ number: this.number })),
      action("[", "Finer", () => this.set({ radius: Math.max(0.5, this.radius / 1.5) })),
      action("]", "Wider", () => this.set({ radius: Math.min(200, this.radius * 1.5) })),
      action("f", "Fill holes", () => this.edit({ tool: "fill" })),
      action("Delete", "Clear", () => this.edit({ tool: "clear" })),
      action("z", "Undo", () => this.travel(-1)),
      action("y", "Redo", () => this.travel(1)),
    ];
    const looks = [
      action("+", "Zoom in", () => viewer.zoom(1.4)),
      action("-", "Zoom out", () => viewer.zoom(1 / 1.4)),
      action("ArrowUp", "Brighter", () => viewer.brighten(1.15)),
      action("ArrowDown", "Darker", () => viewer.brighten(1 / 1.15)),
      action("0", "Fit", () => viewer.fit()),
      action("i", "Image only", () => viewer.element.classList.toggle("bare")),
    ];
    const pairs = (...buttons) => html("div", { class: "pairs" }, buttons);
    show(
      this.panel,
      section("Class", pairs(classes, this.classActions?.())),
      section("Draw", pairs(tools)),
      section("View", pairs(looks)),
    );
  }
}
