// The views and the keyboard.

import { askView } from "./ask.js";
import { listenForClasses, markCurrentClass } from "./classes.js";
import { $ } from "./dom.js";
import "./finish.js";
import { groupsView } from "./groups.js";
import { reviewView } from "./review.js";
import { classNames, classOf, connect, on, state, undo } from "./server.js";
import "./status.js";

const views = { label: askView(false), review: reviewView, groups: groupsView, check: askView(true) };
const everywhere = { Backspace: undo, "Control+z": undo, "/": () => $("#search input").focus() };
let view;

function open(name, wanted) {
  if (!state.overview) return;
  view = views[name];
  history.replaceState(null, "", `#${name}`);
  for (const { section } of Object.values(views)) section.hidden = section !== view.section;
  for (const tab of $("nav").children) tab.ariaCurrent = tab.dataset.view === name ? "page" : null;
  $("#class-hint").textContent = view.classHint;
  markCurrentClass(undefined);
  view.open(wanted);
}

function press(event) {
  const { key, target, ctrlKey, metaKey, altKey, repeat } = event;
  const dialog = $("dialog[open]");
  if (target.matches("input, select")) return key === "Escape" && !dialog && target.blur();
  // Some keyboards need Alt, or Control and Alt, for a digit or a sign.
  const name = (ctrlKey || metaKey) && !altKey ? `Control+${key}` : key;
  const isButtonPress = target.matches("button, a") && (key === "Enter" || key === " ");
  if (!view || (dialog && dialog !== $("#viewer")) || isButtonPress || (altKey && !ctrlKey)) return;
  const chosen = view.label && classOf(name);
  const action = chosen ? () => view.label(chosen) : (view.keys[name] ?? everywhere[name]);
  if (!action) return;
  event.preventDefault();
  // A key that is held down would label images that nobody has seen.
  if (repeat && !(view === reviewView && key.startsWith("Arrow"))) return;
  dialog?.close();
  if (!dialog || (key !== " " && key !== "Escape")) action(event);
}

addEventListener("keydown", press);
// After a click, Enter must accept a guess, and not press that button again.
addEventListener("click", ({ target, detail }) => detail && target.closest("button")?.blur());
for (const dialog of document.querySelectorAll("dialog")) dialog.onclose = () => document.activeElement.blur();

$("nav").onclick = ({ target }) => target.dataset.view && open(target.dataset.view);
$("#viewer").onclick = () => $("#viewer").close();
$("#undo").onclick = undo;
$("#search").onsubmit = (event) => {
  event.preventDefault();
  const description = $("#search input").value.trim();
  $("#search input").blur();
  if (description) open("review", { description });
};

listenForClasses((name) => (view.clickClass ? view.clickClass(name) : open("review", { name })));
on("overview", () => {
  const wanted = location.hash.slice(1);
  if (!view) open(Object.hasOwn(views, wanted) ? wanted : classNames().length < 2 ? "groups" : "label");
});
connect();
