// Many images at once: those of a class, or those that a description finds.

import { markCurrentClass } from "./classes.js";
import { $, counted, element, empty, enlarge, number, redraw } from "./dom.js";
import { call, classNames, mark, on, state } from "./server.js";
import { drawTiles, grid, moveCursor, places, setImages } from "./tiles.js";

const STATUSES = { skipped: "Skipped", "none of these": "None of these" };
const HOW = "Click to select, Shift-click for a range, and double-click to enlarge.";

// One of {}, {name}, {status} and {description}.
let shown = null;
let [anchor, turn, guessedThen] = [0, 0, 0];

const guessedNow = () => state.overview.classes.reduce((sum, { guessed }) => sum + guessed, 0);
const option = (value, text) => element("option", { value: JSON.stringify(value) }, text);

async function show(wanted) {
  const own = ++turn;
  const say = (text) => $("#tiles").append(empty(text));
  [shown, guessedThen] = [wanted, guessedNow()];
  setImages([]);
  if (wanted.description) say("Searching…");
  draw();
  try {
    const ids = await call(wanted.description ? "search" : "grid", wanted);
    if (own !== turn) return;
    setImages(ids);
    if (!ids.length) say(wanted.name ? "No image has this label, and the model guesses it for none yet." : "There are none.");
  } catch (error) {
    if (own !== turn) return;
    setImages([]);
    say(error.message);
  }
  anchor = 0;
  draw();
}

function draw() {
  if ($("#review").hidden || !shown) return;
  const count = grid.selected.size;
  redraw($("#shown"), [classNames(), shown], () => [
    shown.description && option(shown, `Found: ${shown.description}`),
    option({}, "All images"),
    ...classNames().map((name) => option({ name }, name)),
    ...Object.entries(STATUSES).map(([status, text]) => option({ status }, text)),
  ]);
  if (document.activeElement !== $("#shown")) $("#shown").value = JSON.stringify(shown);
  redraw($("#move"), classNames(), () => [
    option(null, "Move to…"),
    ...classNames().map((name) => option([name], name)),
    option(["", "none of these"], "None of these"),
    option(["", ""], "Clear the label"),
  ]);
  $("#move").disabled = $("#confirm").disabled = !count;
  $("#confirm").hidden = !shown.name;
  $("#confirm").textContent = `Confirm ${count ? number(count) : ""} as ${shown.name}`;
  $("#select-visible").textContent = count ? `Unselect ${number(count)}` : "Select visible";
  const order = shown.description ? "the best match first" : "the least sure guess first";
  $("#review-hint").textContent = grid.ids.length ? `${counted(grid.ids.length, "image")}, ${order}. ${HOW}` : "";
  drawTiles();
  markCurrentClass(shown.name);
}

function select(ids) {
  grid.selected = new Set(ids);
  draw();
}

function label(name, status = "") {
  if (!grid.selected.size) return;
  mark([...grid.selected], name, status);
  select([]);
}

const range = () => grid.ids.slice(Math.min(anchor, grid.cursor), Math.max(anchor, grid.cursor) + 1);

function step(distance, { shiftKey }) {
  if (!grid.ids.length) return;
  $("#grid").focus();
  moveCursor(grid.cursor + distance);
  anchor = shiftKey ? anchor : grid.cursor;
  select(range());
}

$("#tiles").onclick = ({ target, shiftKey }) => {
  const place = target.closest(".tile")?.place;
  if (place === undefined) return;
  grid.cursor = place;
  if (shiftKey) return select([...grid.selected, ...range()]);
  anchor = place;
  if (!grid.selected.delete(grid.ids[place])) grid.selected.add(grid.ids[place]);
  draw();
};
$("#tiles").ondblclick = ({ target }) => target.closest(".tile") && enlarge(grid.ids[grid.cursor]);
$("#sort-again").onclick = () => show(shown);
$("#select-visible").onclick = () => select(grid.selected.size ? [] : places(0).map((place) => grid.ids[place]));
$("#confirm").onclick = () => shown.name && label(shown.name);
$("#shown").onchange = ({ target }) => {
  $("#grid").focus();
  show(JSON.parse(target.value));
};
$("#move").onchange = ({ target }) => {
  const choice = JSON.parse(target.value);
  target.selectedIndex = 0;
  $("#grid").focus();
  label(...choice);
};

on("overview", () => {
  if ($("#review").hidden || !shown) return;
  if (shown.name && !classNames().includes(shown.name)) show({});
  else if (!grid.ids.length && !shown.description && guessedNow() !== guessedThen) show(shown);
  else draw();
});

export const reviewView = {
  section: $("#review"),
  classHint: "Click a class to see its images. Press its key to move the selected ones there.",
  open(wanted) {
    const last = shown && !shown.description && (!shown.name || classNames().includes(shown.name)) && shown;
    show(wanted ?? (last || (classNames().length ? { name: classNames()[0] } : {})));
  },
  clickClass: (name) => show({ name }),
  label,
  keys: {
    Enter: $("#confirm").onclick,
    Escape: () => select([]),
    "-": () => label("", "none of these"),
    " ": () => grid.ids.length && enlarge(grid.ids[grid.cursor]),
    "Control+a": () => select(grid.ids),
    ArrowLeft: (event) => step(-1, event),
    ArrowRight: (event) => step(1, event),
    ArrowUp: (event) => step(-grid.columns, event),
    ArrowDown: (event) => step(grid.columns, event),
  },
};
