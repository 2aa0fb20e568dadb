// The list of classes, and adding, renaming, merging and removing them.

import { $, counted, element, key, number, redraw } from "./dom.js";
import { act, classNames, keyOf, on, state } from "./server.js";

const MOST_IN_ONE_COLUMN = 18;

const [list, dialog, input] = [$("#classes"), $("#edit-class"), $("#rename input")];
let edited;
let current;

const count = (kind, value) => element("span", { className: `tag ${kind} ${value ? "" : "zero"}` }, number(value));

function item({ name, description, labelled, guessed }) {
  const shortcut = keyOf(name) && key(keyOf(name));
  const title = description ? `${name}: ${description}` : name;
  const parts = [shortcut, element("span", { className: "cut" }, name), count("said", labelled), count("guessed", guessed)];
  const edit = { className: "edit", title: "Rename, merge or remove", ariaLabel: `Edit ${name}` };
  const buttons = [element("button", { className: "class", title }, ...parts), element("button", edit, "✎")];
  return element("li", { name, ariaCurrent: name === current ? "true" : null }, ...buttons);
}

function draw() {
  const { classes } = state.overview;
  $("aside").classList.toggle("many", classes.length > MOST_IN_ONE_COLUMN);
  redraw($("#class-names"), classNames(), () => classNames().map((value) => element("option", { value })));
  // The rows stay while only their counts change, so that a click on one is never lost.
  redraw(list, [classNames(), current], () => classes.map(item));
  classes.forEach((own, place) => {
    for (const [kind, value] of [["said", own.labelled], ["guessed", own.guessed]]) {
      const shown = list.children[place].querySelector(`.${kind}`);
      if (shown.textContent !== number(value)) shown.replaceWith(count(kind, value));
    }
  });
}

export function markCurrentClass(name) {
  current = name;
  draw();
}

const plain = (name) => name.toLowerCase().replace(/[\s_-]/g, "");

function explainRename() {
  const other = classNames().find((name) => name !== edited.name && plain(name) === plain(input.value));
  $("#do-rename").textContent = other ? "Merge" : "Rename";
  const labels = counted(edited.labelled, "label");
  $("#rename .hint").textContent = other ? `Its ${labels} will go to “${other}”.` : `It has ${labels}. Undo takes any change back.`;
}

export function listenForClasses(choose) {
  list.onclick = ({ target }) => {
    const name = target.closest("li")?.name;
    if (name === undefined) return;
    if (!target.closest(".edit")) return choose(name);
    edited = state.overview.classes.find((own) => own.name === name);
    dialog.querySelector("h2").textContent = input.value = name;
    explainRename();
    dialog.showModal();
    input.select();
  };
}

input.oninput = explainRename;
$("#cancel-rename").onclick = () => dialog.close();

$("#rename").onsubmit = (event) => {
  event.preventDefault();
  act("rename-class", { name: edited.name, to: input.value }, `the change of “${edited.name}”`);
  dialog.close();
};

$("#remove-class").onclick = () => {
  act("remove-class", { name: edited.name }, `the removal of “${edited.name}”`);
  dialog.close();
};

$("#add-class").onsubmit = (event) => {
  event.preventDefault();
  const field = $("#add-class input");
  act("add-class", { name: field.value }, `the new class “${field.value}”`);
  field.value = "";
  // A user who has classes already was in the middle of labelling, and needs the keys back.
  if (classNames().length >= 2) field.blur();
};

on("overview", draw);
