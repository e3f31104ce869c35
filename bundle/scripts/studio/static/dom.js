// Building elements. Strings only ever become text, so no name or label can become markup.

function fill(element, { on = {}, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) element.setAttribute(name, value);
  }
  for (const [name, listener] of Object.entries(on)) element.addEventListener(name, listener);
  return show(element, ...children);
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// Replacing a button would lose a click that is under way, so what has not changed stays.
export const renew = (element, child) => child.isEqualNode(element.firstChild) || show(element, child);

export const section = (title, ...children) => html("section", {}, html("h2", {}, title), children);

export const placeholder = (text) => html("p", { class: "placeholder" }, text);

// A PACS names its files by UIDs, which differ only at their ends.
export function shortName(name) {
  return name?.replace(/\d[\d.]{28,}\d/g, (uid) => `…${uid.slice(-8)}`);
}

export function announce(text, kind = "error") {
  const bar = show(document.getElementById("alert"), text);
  Object.assign(bar, { hidden: !text, className: kind });
}

// Resolves to the text that was typed or the value that was chosen, or to null.
export function ask(question, field = html("input", { required: true })) {
  const submit = html("button", { value: "ok" }, "OK", html("kbd", {}, "Enter"));
  const cancel = html("button", { value: "", formnovalidate: true }, "Cancel", html("kbd", {}, "Esc"));
  const form = html("form", { method: "dialog" }, html("label", {}, question, field), html("div", { class: "pairs" }, submit, cancel));
  const dialog = document.body.appendChild(html("dialog", {}, form));
  field.addEventListener("keydown", (event) => event.key === "Enter" && (event.preventDefault(), submit.click()));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue ? field.value : null);
    });
  });
}
