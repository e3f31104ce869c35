// The image with its outlines and calipers. It zooms, pans and brightens, and reports the pointer's path.

import { html, show, svg } from "./dom.js";

export class Viewer {
  // `onStroke(points, {isDrag, isAlternative})` gets rows and columns. `preview(points)` gives what to show meanwhile.
  constructor({ onStroke, preview, isPanning }) {
    Object.assign(this, { onStroke, preview, isPanning, brightness: 1 });
    this.image = svg("image", { preserveAspectRatio: "none" });
    [this.outlines, this.sketch, this.marks] = [svg("g", { class: "outlines" }), svg("g"), svg("g")];
    this.grid = svg("g", {}, this.image, this.outlines, this.sketch);
    const on = {
      pointerdown: (event) => this.press(event),
      pointermove: (event) => this.move(event),
      pointerup: (event) => this.release(event),
      pointercancel: () => this.cancel(),
      pointerleave: () => this.gesture || show(this.sketch),
      wheel: (event) => (event.preventDefault(), this.zoom(Math.exp(-event.deltaY / 400), event)),
      contextmenu: (event) => event.preventDefault(),
    };
    this.canvas = svg("svg", { on, role: "img", "aria-label": "The scan" }, this.grid, this.marks);
    this.element = html("div", { class: "viewer" }, this.canvas);
    new ResizeObserver(() => this.drawMarks()).observe(this.element);
  }

  // Shows a frame once its picture is there, so that no outline ever lies on another frame's.
  async open(view, address) {
    const [height, width] = view.shape;
    const image = svg("image", { href: address, width, height, preserveAspectRatio: "none" });
    await image.decode().catch(() => Promise.reject(new Error("This frame cannot be shown.")));
    const isNew = view.key !== this.view?.key;
    this.image.replaceWith(image);
    Object.assign(this, { image, view, drawing: null });
    this.grid.setAttribute("transform", `scale(1 ${view.aspect})`);
    this.brighten(1);
    if (isNew) this.fit();
  }

  draw(drawing, prompts = {}) {
    Object.assign(this, { drawing, prompts });
    const colourOf = (number) => this.view.classes[number].colour;
    show(this.outlines, drawing.paths.map(({ number, path }) => svg("path", { d: path, color: colourOf(number) })));
    this.drawMarks();
  }

  // Calipers, sizes and clicks keep their size on the screen at any zoom.
  drawMarks() {
    if (!this.drawing || !this.canvas.getScreenCTM()) return;
    const unit = 1 / this.canvas.getScreenCTM().a;
    const at = ([row, column]) => [column, row * this.view.aspect];
    const cross = ([x, y]) => `M${x - 5 * unit},${y}h${10 * unit}M${x},${y - 5 * unit}v${10 * unit}`;
    const labels = [];
    const isTaken = (x, y) => labels.some((own) => Math.abs(own.x - x) < 130 * unit && Math.abs(own.y - y) < 18 * unit);
    const lesions = this.drawing.lesions.map(({ calipers, size }) => {
      const ends = calipers.flat().map(at);
      const x = (ends[0][0] + ends[1][0]) / 2;
      const bottom = this.view.shape[0] * this.view.aspect;
      let y = Math.min(Math.max(...ends.map((end) => end[1])) + 26 * unit, bottom - 8 * unit);
      while (isTaken(x, y)) y -= 20 * unit;
      labels.push({ x, y });
      return [
        svg("path", { class: "axis", d: calipers.map(([from, to]) => `M${at(from)}L${at(to)}`).join("") }),
        ["caliper halo", "caliper"].map((name) => svg("path", { class: name, d: ends.map(cross).join("") })),
        svg("text", { x, y, "font-size": 14 * unit, "stroke-width": 6 * unit }, size),
      ];
    });
    const clicks = (this.prompts.clicks ?? []).map((click) => {
      const [cx, cy] = at(click);
      return svg("circle", { cx, cy, r: 4 * unit, class: click[2] ? "inside" : "outside" });
    });
    show(this.marks, lesions, clicks);
  }

  fit() {
    this.look(0, 0, this.view.shape[1], this.view.shape[0] * this.view.aspect);
  }

  look(...box) {
    this.box = box;
    this.canvas.setAttribute("viewBox", box.join(" "));
    this.drawMarks();
  }

  zoom(factor, event) {
    const [left, top, width, height] = this.box;
    const [y, x] = event ? this.place(event, this.canvas) : [top + height / 2, left + width / 2];
    const kept = Math.min(Math.max(width / factor, 16), 2 * this.view.shape[1]) / width;
    this.look(x - (x - left) * kept, y - (y - top) * kept, width * kept, height * kept);
  }

  brighten(factor) {
    this.brightness = Math.min(Math.max(this.brightness * factor, 0.25), 4);
    this.image.style.filter = `brightness(${this.brightness})`;
  }

  place({ clientX, clientY }, system = this.grid) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(system.getScreenCTM().inverse());
    return [y, x];
  }

  press(event) {
    if (!this.drawing || this.gesture) return;
    this.canvas.setPointerCapture(event.pointerId);
    const pans = this.isPanning() || event.button === 1 || event.shiftKey;
    this.gesture = { start: event, pans, points: [this.place(event)], held: this.place(event, this.canvas) };
  }

  move(event) {
    const { gesture } = this;
    if (!gesture) return this.drawing && show(this.sketch, this.preview([this.place(event)]));
    if (event.pointerId !== gesture.start.pointerId) return; // A palm, beside the pen.
    if (gesture.pans) {
      const [[y, x], [left, top, ...size]] = [this.place(event, this.canvas), this.box];
      return this.look(left + gesture.held[1] - x, top + gesture.held[0] - y, ...size);
    }
    gesture.points.push(this.place(event));
    show(this.sketch, this.preview(gesture.points));
  }

  release(event) {
    if (event.pointerId !== this.gesture?.start.pointerId) return;
    const { start, pans, points } = this.gesture;
    this.cancel();
    const isDrag = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > 6;
    if (!pans) this.onStroke(points, { isDrag, isAlternative: start.button > 1 || start.altKey });
  }

  cancel() {
    this.gesture = null;
    show(this.sketch);
  }
}
