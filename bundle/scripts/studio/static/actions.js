// Every action is a button that shows its key. Actions run one at a time, in the order given.

import { announce, html } from "./dom.js";

const NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", " ": "Space", Delete: "Del" };
let last = Promise.resolve();
let waiting = 0;

export function enqueue(task) {
  document.body.setAttribute("aria-busy", ++waiting > 0);
  last = last
    .then(task)
    .catch((error) => announce(error.message))
    .finally(() => document.body.setAttribute("aria-busy", --waiting > 0));
  return last;
}

export const isBusy = () => waiting > 0;

export function action(key, label, run, attributes = {}) {
  const click = ({ currentTarget }) => {
    currentTarget.blur(); // Else Enter would press it again.
    enqueue(() => (announce(""), run()));
  };
  const shown = html("kbd", {}, NAMES[key] ?? (key.length > 1 ? key : key.toUpperCase()));
  return html("button", { "data-key": key, on: { click }, ...attributes }, html("span", {}, label), shown);
}

addEventListener("keydown", (event) => {
  const isTyping = event.target.closest("input:not([type=range]), select, dialog");
  const isPressing = event.target.matches("button, summary") && ["Enter", " "].includes(event.key);
  const key = event.key.length > 1 ? event.key : event.key.toLowerCase();
  const isShortcut = event.altKey || ((event.ctrlKey || event.metaKey) && !"zy".includes(key));
  const button = document.querySelector(`button[data-key="${CSS.escape(key)}"]:enabled`);
  if (isTyping || isPressing || isShortcut || !button) return;
  event.preventDefault();
  // A key that is held down must not decide on scans that nobody has seen.
  if (!event.repeat || (!isBusy() && !button.matches(".decides"))) button.click();
});
