// How far the training set has come, and what it lacks.

import { get } from "./api.js";
import { html, section } from "./dom.js";

export const meter = (text, { count, goal }) =>
  html("label", { class: "meter" }, `${count} ${text}`, html("progress", { value: count, max: goal || 1 }));

export async function progressSection() {
  const { total, outlined, normal, advice, notes } = await get("scans/progress");
  return section(
    `${total.toLocaleString()} scans`,
    meter("outlined", outlined),
    meter("normal", normal),
    html("ul", {}, advice.map((line) => html("li", {}, line))),
    html("p", { class: "quiet" }, notes.join(" ")),
  );
}
