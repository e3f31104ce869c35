// Chooses the screen. The address holds it, so that a reload comes back to the same scan.

import { action, enqueue, isBusy } from "./actions.js";
import { get } from "./api.js";
import { announce, placeholder, show } from "./dom.js";
import { Normals } from "./normals.js";
import { Outline } from "./outline.js";
import { Review } from "./review.js";
import { Train } from "./train.js";

const SCREENS = {
  outline: { key: "o", label: "Outline", Screen: Outline, needs: "has_dataset" },
  normals: { key: "g", label: "Normals", Screen: Normals, needs: "has_dataset" },
  train: { key: "t", label: "Train", Screen: Train, needs: "has_dataset" },
  review: { key: "v", label: "Review", Screen: Review, needs: "has_results" },
};
const main = document.getElementById("screen");
let current;

async function enter(studio, name, key) {
  const offered = Object.entries(SCREENS).filter(([, { needs }]) => studio[needs]);
  if (!offered.some(([own]) => own === name)) [name, key] = [studio.has_results ? "review" : "outline"];
  const tab = ([own, { key, label }]) => action(key, label, () => enter(studio, own), { "aria-pressed": `${own === name}` });
  show(document.getElementById("tabs"), offered.map(tab));
  history.replaceState(null, "", `#${name}`);
  current?.close?.();
  current = null;
  show(main, placeholder("Opening the folder…"));
  try {
    if (name !== "review") await get("scans/progress");
    const screen = new SCREENS[name].Screen(studio);
    show(main, screen.element);
    await screen.start(key || undefined);
    current = screen;
  } catch (error) {
    show(main, placeholder(error.message));
  }
}

async function keepFresh() {
  if (!isBusy() && !document.hidden) await current?.refresh?.().catch((error) => announce(error.message));
  setTimeout(keepFresh, 2000);
}

document.getElementById("alert").addEventListener("click", () => announce(""));
addEventListener("keydown", ({ key }) => key === "Escape" && announce(""));
enqueue(async () => enter(await get("studio"), ...location.hash.slice(1).split("/"))).then(keepFresh);
