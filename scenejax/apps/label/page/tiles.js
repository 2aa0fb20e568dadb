// A grid of any length, which holds elements only for the rows near the screen.

import { $, element, picture, redraw, tag } from "./dom.js";
import { call, on, state } from "./server.js";

const LEAST_WIDTH = 130;
const CAPTION = 23;
const SPARE_ROWS = 2;
const SETTLE_MS = 120;

export const grid = { ids: [], selected: new Set(), cursor: 0, columns: 1 };

const [frame, surface] = [$("#grid"), $("#tiles")];
let tiles = new Map();
let facts = new Map();
let [width, height] = [LEAST_WIDTH, LEAST_WIDTH];
let [settleTimer, version, turn] = [0, "", 0];

export function setImages(ids) {
  Object.assign(grid, { ids, selected: new Set(), cursor: 0 });
  [tiles, facts, frame.scrollTop] = [new Map(), new Map(), 0];
  surface.replaceChildren();
  drawTiles();
  load();
}

/** The places of the tiles on screen, and so many rows around them. */
export function places(spareRows) {
  const first = Math.round(frame.scrollTop / height) - spareRows;
  const last = Math.round((frame.scrollTop + frame.clientHeight) / height) + spareRows;
  const [start, end] = [Math.max(first * grid.columns, 0), Math.min(last * grid.columns, grid.ids.length)];
  return Array.from({ length: Math.max(end - start, 0) }, (_, offset) => start + offset);
}

export function drawTiles() {
  if (!frame.clientWidth) return;
  grid.columns = Math.max(Math.floor(frame.clientWidth / LEAST_WIDTH), 1);
  width = Math.floor(frame.clientWidth / grid.columns);
  height = width + CAPTION;
  surface.style.height = `${Math.ceil(grid.ids.length / grid.columns) * height}px`;
  const [earlier, near] = [tiles, places(SPARE_ROWS)];
  const unsaved = state.outbox.filter(({ name }) => name === "mark").map(({ fields }) => fields);
  tiles = new Map(near.map((place) => [place, earlier.get(place) ?? newTile(place)]));
  for (const [place, tile] of earlier) if (!tiles.has(place)) tile.remove();
  for (const [place, tile] of tiles) {
    const id = grid.ids[place];
    const [left, top] = [(place % grid.columns) * width, Math.floor(place / grid.columns) * height];
    Object.assign(tile.style, { width: `${width}px`, height: `${height}px`, translate: `${left}px ${top}px` });
    tile.ariaSelected = grid.selected.has(id);
    tile.classList.toggle("cursor", place === grid.cursor);
    const saving = unsaved.findLast(({ images }) => images.includes(id));
    const shown = saving ? { label: saving.label, status: saving.status, isSaving: true } : facts.get(id);
    tile.title = facts.get(id)?.name ?? "";
    redraw(tile, [shown, tile.image.src], () => [tile.image, shown ? tag(shown) : element("span", { className: "tag" })]);
  }
}

function newTile(place) {
  const tile = element("div", { className: "tile", role: "option", place, image: element("img", { alt: "" }) });
  return surface.appendChild(tile);
}

/** Tiles that only fly past ask the server for nothing. */
async function load() {
  if (!frame.clientWidth || !tiles.size) return;
  for (const [place, tile] of tiles) if (!tile.image.src) tile.image = picture(grid.ids[place], "small");
  const [own, images] = [++turn, [...tiles.keys()].map((place) => grid.ids[place])];
  const fresh = await call("images", { images }).catch(() => []);
  if (own === turn) for (const image of fresh) facts.set(image.id, image);
  drawTiles();
}

export function moveCursor(place) {
  grid.cursor = Math.min(Math.max(place, 0), grid.ids.length - 1);
  const top = Math.floor(grid.cursor / grid.columns) * height;
  frame.scrollTop = Math.min(Math.max(frame.scrollTop, top + height - frame.clientHeight), top);
}

function moved() {
  drawTiles();
  settleTimer ||= setTimeout(() => {
    settleTimer = 0;
    load();
  }, SETTLE_MS);
}

frame.addEventListener("scroll", moved, { passive: true });
new ResizeObserver(moved).observe(frame);

on("settled", ({ name, fields, isSaved }) => {
  turn += 1;
  if (name === "mark" && isSaved) {
    for (const id of fields.images) facts.set(id, { ...facts.get(id), label: fields.label, status: fields.status });
  }
  version = "";
  drawTiles();
});

on("overview", () => {
  if (version !== (version = String(state.overview.version))) load();
});
