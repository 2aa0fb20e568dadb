// Saving the model, its report and the sorted copies.

import { $, counted, element, number, percent, redraw } from "./dom.js";
import { call, on, refresh, state } from "./server.js";

let refusal = "";

const paragraph = (...children) => element("p", {}, ...children);
const path = (text) => element("code", {}, text);

const isFair = (test) => test?.estimated_by === "given test split";

function outcome({ run, test, sorted, copied, unsure }) {
  const accuracy = isFair(test)
    ? `It is right about ${percent(test.accuracy)} of ${counted(test.images, "test image")}.`
    : "For a fair figure of its accuracy, see “Check accuracy”. The one in the report rests on your labels, and is usually too low.";
  const report = element("a", { href: "report", target: "_blank" }, "Open the report");
  return [
    paragraph("The model is saved. ", report, path(run)),
    paragraph(accuracy),
    sorted && paragraph(`${counted(copied, "image")} were copied. ${number(unsure)} of them are apart, in “unsure”.`, path(sorted)),
    paragraph("You can close this page and press Ctrl-C in the terminal, or label more and save again."),
  ];
}

function draw() {
  const { finishing, labelled, images, read, table } = state.overview ?? {};
  if (!finishing) return;
  const error = refusal || finishing.error;
  $("#do-finish").disabled = Boolean(finishing.activity) || state.outbox.length > 0;
  $("#do-finish").textContent = finishing.run ? "Save again" : "Save the model";
  $("#sort-choice").hidden = Boolean(finishing.activity);
  redraw($("#finish-text"), [finishing, error, labelled, read < images], () => {
    if (finishing.activity) return [paragraph(`${finishing.activity}. The terminal shows how far it is.`), element("progress")];
    const before = [
      paragraph(`You have ${counted(labelled, "label")} in`, path(table)),
      paragraph("This trains a model on them and on the other images, and saves it with a report beside that file."),
      read < images && paragraph("Some images have not been read yet, so this may take a while."),
    ];
    return [...(finishing.run ? outcome(finishing) : before), error && element("p", { className: "error" }, error)];
  });
}

$("#open-finish").onclick = () => {
  refusal = "";
  draw();
  $("#finish").showModal();
};

$("#do-finish").onclick = async () => {
  refusal = "";
  await call("finish", { sort: $("#sort-choice input").checked }).catch((error) => (refusal = error.message));
  refresh();
};

on("outbox", draw);
