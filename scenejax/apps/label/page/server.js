// Talking to the server. Actions wait in an outbox, in order, until they are on disk.

import { toast } from "./dom.js";

const POLL_MS = 600;
const RETRY_MS = 1000;
const GONE = "scenejax is not answering. If you stopped it, run the same command again and open the new address.";
const KEYS = "1234567890abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

// The tab keeps its outbox and its undo list over a reload.
const kept = JSON.parse(sessionStorage.getItem(location.pathname) ?? "{}");
export const state = { overview: null, outbox: kept.outbox ?? [], done: kept.done ?? [], saveError: "", pollError: "" };

const events = new EventTarget();
export const on = (name, listener) => events.addEventListener(name, (event) => listener(event.detail));
const tell = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

export const classNames = () => state.overview.classes.map(({ name }) => name);
export const keyOf = (name) => KEYS[classNames().indexOf(name)];
export const classOf = (pressed) => (pressed.length === 1 ? classNames()[KEYS.indexOf(pressed)] : undefined);

class Refusal extends Error {}

export async function call(name, fields = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(fields) };
  const response = await fetch(`api/${name}`, { ...request, priority: "high" }).catch(() => null);
  if (!response || response.status === 403) throw new Error(GONE);
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({ error: "scenejax met an error. Its terminal says more." }));
  throw response.status === 400 ? new Refusal(error) : new Error(error);
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function keep() {
  tell("outbox");
  try {
    sessionStorage.setItem(location.pathname, JSON.stringify({ outbox: state.outbox, done: state.done.slice(-200) }));
  } catch {
    // The storage is full. Leaving the page with unsaved labels still asks first.
  }
}

/** `what` says it in words, for the message after an undo. */
export function act(name, fields, what) {
  const action = { name, fields, what };
  state.outbox.push(action);
  keep();
  if (state.outbox.length === 1) send();
  return action;
}

export function mark(images, label, status = "") {
  const what = label ? `the label “${label}”` : status ? `“${status}”` : "clearing";
  return act("mark", { images, label, status }, what);
}

export const undo = () => act("undo");

async function carryOut(action) {
  if (action.name !== "undo") {
    const number = await call(action.name, action.fields);
    state.done.push({ number, what: action.what, image: action.fields.images?.[0] });
    return;
  }
  const last = state.done.at(-1);
  if (!last) throw new Refusal("There is nothing to undo.");
  await call("undo", { action: last.number });
  toast(`Undid ${state.done.pop().what}.`);
  tell("undone", last);
}

let saves = 0;

async function send() {
  while (state.outbox.length) {
    const action = state.outbox[0];
    try {
      await carryOut(action);
      action.isSaved = true;
    } catch (error) {
      if (!(error instanceof Refusal)) {
        state.saveError = error.message;
        tell("outbox");
        await pause(RETRY_MS);
        continue;
      }
      toast(error.message);
    }
    saves += 1;
    state.saveError = "";
    state.outbox.shift();
    tell("settled", action);
    keep();
  }
  refresh();
}

let asked = 0;
let answered = 0;

export async function refresh() {
  const [turn, savesBefore] = [++asked, saves];
  try {
    const overview = await call("overview");
    // An answer from before the latest save would bring its image back.
    if (turn < answered || (saves !== savesBefore && state.overview)) return;
    [answered, state.overview, state.pollError] = [turn, overview, ""];
    tell("overview");
  } catch (error) {
    state.pollError = error.message;
  }
  tell("outbox");
}

export async function connect() {
  if (state.outbox.length) send();
  addEventListener("beforeunload", (event) => state.outbox.length && event.preventDefault());
  for (;;) {
    await refresh();
    await pause(POLL_MS);
  }
}
