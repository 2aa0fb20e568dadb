// What is saved, how far the model is, and what has gone wrong.

import { $, counted, element, number, percent, redraw, toast } from "./dom.js";
import { on, state } from "./server.js";

let restored;

function drawSaving() {
  const { outbox, done, saveError, pollError, overview } = state;
  $("#saved").textContent = saveError ? `${number(outbox.length)} not saved` : outbox.length ? "Saving…" : "All saved";
  $("#saved").classList.toggle("failing", Boolean(saveError));
  $("#saved").title = overview?.table ?? "";
  $("#undo").disabled = !done.length && !outbox.length;
  const unsaved = saveError && `Not saved yet. ${saveError} This page keeps trying.`;
  const problems = [unsaved || pollError, ...(overview?.problems ?? [])].filter(Boolean);
  redraw($("#problems"), problems, () => problems.map((text) => element("p", {}, text)));
}

function drawModel() {
  const { images, labelled, change, accuracy, activity, read, isLearning, unreadable } = state.overview;
  $("#count").textContent = `${number(labelled)} of ${number(images)} labelled`;
  $("#change").textContent = change ? `${percent(change.share)} of guesses changed over your last ${counted(change.labels, "label")}` : "";
  $("#accuracy").textContent = accuracy
    ? `${percent(accuracy.share)} right on ${accuracy.images} random images (95% interval ${percent(accuracy.low)} to ${percent(accuracy.high)})`
    : "";
  const reading = activity && (read ? `${activity}: ${number(read)} of ${number(images)}` : `${activity}…`);
  $("#activity").textContent = reading || (isLearning ? "Learning from your labels…" : "");
  $("#progress").hidden = !activity;
  if (read) $("#progress").value = read / images;
  Object.assign($("#open-unreadable"), { hidden: !unreadable.count, textContent: counted(unreadable.count, "unreadable file") });
  redraw($("#unreadable ul"), unreadable.shown, () => unreadable.shown.map((text) => element("li", {}, text)));

  const more = state.overview.restored - (restored ?? state.overview.restored);
  if (more) toast(`A spreadsheet saved an older copy of the table. Its edits are kept, and ${counted(more, "label")} put back.`);
  restored = state.overview.restored;
}

$("#open-unreadable").onclick = () => $("#unreadable").showModal();
on("outbox", drawSaving);
on("overview", drawModel);
