// Groups of similar images, for a user who has not named any classes yet.

import { $, counted, element, empty, percent, picture, tag } from "./dom.js";
import { call, mark, on, state } from "./server.js";

const list = $("#group-list");
const saving = new Map();
// How many images had been read when the groups were made. They are made again until the user touches one.
let [readThen, isTouched, turn] = [0, false, 0];

async function regroup() {
  const own = ++turn;
  [readThen, isTouched] = [state.overview.read, false];
  const say = (text) => list.replaceChildren(empty(text));
  if (!readThen) return say("The groups appear when the first images have been read. You can add classes meanwhile.");
  if (!list.querySelector(".group")) say("Looking for similar images…");
  try {
    const groups = await call("groups");
    if (own !== turn || isTouched) return;
    if (groups.length) list.replaceChildren(...groups.map(card));
    else say("No image is left to group.");
  } catch (error) {
    say(error.message);
  }
}

function card({ share, images }) {
  const members = images.map(({ id, name }) => {
    const button = element("button", { type: "button", title: name, ariaPressed: "true", tabIndex: -1, image: id });
    button.onclick = () => (button.ariaPressed = button.ariaPressed !== "true");
    button.append(Object.assign(picture(id, "small"), { loading: "lazy" }));
    return button;
  });
  const input = element("input", { placeholder: "Name these images", ariaLabel: "Class", required: true, maxLength: 100 });
  input.setAttribute("list", "class-names");
  const size = element("span", { className: "hint", title: "This group's share of the images" }, percent(share));
  const row = element("div", { className: "row" }, size, input, element("button", {}, "Label"));
  const form = element("form", { className: "group" }, element("div", { className: "members" }, ...members), row);
  form.onsubmit = (event) => {
    event.preventDefault();
    const ids = members.filter(({ ariaPressed }) => ariaPressed === "true").map(({ image }) => image);
    if (!input.value.trim()) return;
    saving.set(mark(ids, input.value.trim()), row);
    form.nextElementSibling?.querySelector("input")?.focus();
  };
  return form;
}

for (const kind of ["click", "input"]) list.addEventListener(kind, () => (isTouched = true));
$("#regroup").onclick = regroup;

on("settled", (action) => {
  const { label, images } = action.fields ?? {};
  if (action.isSaved) saving.get(action)?.replaceChildren(tag({ label }), counted(images.length, "image"));
  saving.delete(action);
});

on("undone", () => $("#groups").hidden || regroup());

on("overview", () => {
  const { read, images } = state.overview;
  const hasGrown = read > readThen && (read >= 2 * readThen || read === images);
  if (!$("#groups").hidden && hasGrown && !isTouched) regroup();
});

export const groupsView = {
  section: $("#groups"),
  classHint: "Naming a group makes a class. You can also add one here.",
  open: regroup,
  keys: {},
};
