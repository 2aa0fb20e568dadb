// Building elements. Text only ever enters the page as text, never as HTML.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const number = (value) => value.toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const key = (name) => element("kbd", {}, name);
export const empty = (text) => element("p", { className: "empty" }, text);

export function picture(id, size) {
  return element("img", { src: `image/${id}/${size}`, alt: "", draggable: false, decoding: "async" });
}

/** What is known of an image. A label shows as done only once it is on disk. */
export function tag({ label, status, guesses, isSaving }) {
  const make = (kind, text) => element("span", { className: `tag ${kind}`, title: text }, text);
  if (isSaving) return make("", `saving ${label || status}…`);
  if (label) return make("said", `✓ ${label}`);
  if (status) return make("", status);
  return guesses?.length ? make("guessed", `${percent(guesses[0][1])} ${guesses[0][0]}?`) : make("", "no guess yet");
}

/** Redraws only when `facts` have changed, so that a click or an open menu is not lost to a redraw. */
export function redraw(parent, facts, children) {
  const text = JSON.stringify(facts);
  if (parent.facts === text) return;
  parent.facts = text;
  parent.replaceChildren(...children().filter(Boolean));
}

let toastTimer;

export function toast(text) {
  Object.assign($("#toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), 2000 + 40 * text.length);
}

export function enlarge(id) {
  $("#viewer").replaceChildren(picture(id, "large"));
  $("#viewer").showModal();
}
