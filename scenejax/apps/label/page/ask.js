// One image at a time: those most worth labelling, or random ones for a fair check.

import { $, element, empty, enlarge, key, percent, picture, redraw, tag } from "./dom.js";
import { call, classNames, keyOf, mark, on, state } from "./server.js";

const PRELOADED = 4;
const RECENT = 10;

let isCheck = false;
let current = null;
let recent = [];
let pictures = new Map();
// Images that were answered here, but that the latest overview may still offer.
let answered = new Set();

const queue = () => state.overview[isCheck ? "random" : "asked"].filter(({ id }) => !answered.has(id));

function answer(label, status) {
  if (!current) return;
  answered.add(current.id);
  const action = mark([current.id], label, label && isCheck ? "random check" : status);
  recent = [{ id: current.id, label, status, action }, ...recent].slice(0, RECENT);
  current = null;
  draw();
}

/** The guess on screen never changes under the user's finger, unless its class is gone. */
function shownGuesses() {
  const isUsable = current.guesses.length && current.guesses.every(([name]) => classNames().includes(name));
  return isCheck || !isUsable ? [] : current.guesses.filter(([, chance], rank) => !rank || chance >= 0.02);
}

function hint() {
  const { checked, leastChecked, accuracy, classes } = state.overview;
  if (!classes.length) return "Add your classes on the left, or name groups of similar images under Groups.";
  if (!isCheck) return "Which class is this? The images that teach the model most come first.";
  const about = "Random images, with the guess hidden. The model does not learn from them.";
  if (!accuracy) return `${about} Label ${leastChecked} for a first estimate: ${checked} so far.`;
  return `${about} ${checked} so far; more make the estimate surer.`;
}

function guessButton([name, chance], rank) {
  const shortcut = rank ? keyOf(name) : "Enter";
  const properties = { className: "guessed cut", title: "The model's guess", onclick: () => answer(name) };
  return element("button", properties, shortcut && key(shortcut), ` ${name}? ${percent(chance)}`);
}

function noImage() {
  if (!state.overview.images) return empty("The first images are on their way.");
  return empty("You have seen every image. Look through them under Review, or press Finish.");
}

function draw() {
  if ($("#ask").hidden) return;
  const upcoming = queue();
  current ??= upcoming[0] ?? null;
  const wanted = [current, ...upcoming.slice(0, PRELOADED)].filter(Boolean);
  pictures = new Map(wanted.map(({ id }) => [id, pictures.get(id) ?? loaded(id)]));
  const guesses = current ? shownGuesses() : [];
  $("#ask-hint").textContent = hint();
  $("#ask-name").textContent = current?.name ?? "";
  $("#ask-actions").hidden = !current;
  redraw($("#ask-picture"), current?.id ?? !state.overview.images, () => [pictures.get(current?.id) ?? noImage()]);
  const waiting = current && !isCheck && classNames().length > 1 ? "No guess yet. " : "";
  const advice = current && classNames().length ? `${waiting}Press a class's key, or click it on the left.` : "";
  redraw($("#ask-guesses"), [guesses, advice, classNames()], () =>
    guesses.length ? guesses.map(guessButton) : [element("span", { className: "hint" }, advice)],
  );
  redraw($("#recent"), recent, () =>
    recent.map((one) => element("figure", {}, picture(one.id, "small"), tag({ ...one, isSaving: !one.action.isSaved }))),
  );
}

function loaded(id) {
  const image = picture(id, "medium");
  image.onclick = () => enlarge(id);
  image.onerror = () => (image.alt = "This file cannot be shown. Skip it.");
  return image;
}

async function lookUp(id) {
  const [fresh] = await call("images", { images: [id] }).catch(() => []);
  return fresh;
}

on("overview", async () => {
  answered = new Set(state.outbox.flatMap(({ fields }) => fields?.images ?? []));
  draw();
  if (!current || isCheck || $("#ask").hidden || shownGuesses().length) return;
  const fresh = await lookUp(current.id);
  if (fresh && fresh.id === current?.id) current = fresh;
  draw();
});

on("settled", (action) => {
  if (!action.isSaved) recent = recent.filter((one) => one.action !== action);
  draw();
});

on("undone", async ({ image }) => {
  recent = recent.filter(({ id }) => id !== image);
  if (image !== undefined && !$("#ask").hidden) current = (await lookUp(image)) ?? current;
  draw();
});

$("#skip").onclick = () => answer("", "skipped");
$("#no-class").onclick = () => answer("", "none of these");
$("#enlarge").onclick = () => current && enlarge(current.id);

function accept() {
  const [best] = current ? shownGuesses() : [];
  if (best) answer(best[0]);
}

export const askView = (check) => ({
  section: $("#ask"),
  classHint: "Click a class, or press its key, to label the image.",
  open() {
    [isCheck, current] = [check, null];
    draw();
  },
  clickClass: answer,
  label: answer,
  keys: { Enter: accept, ArrowRight: $("#skip").onclick, "-": $("#no-class").onclick, " ": $("#enlarge").onclick },
});
