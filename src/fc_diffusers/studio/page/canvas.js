// The first image with its creases over it. Pointers change the state at once, whatever the server is doing.

import { distance, distanceToPath, lineThrough, pathOf, strokeAlong } from "./curves.js";
import { editable, editsOf, isSeed, nameOf } from "./people.js";

// In pixels of the screen.
const DOT_RADIUS = 7, REACH = { mouse: 14, touch: 26, pen: 18 };
// As a share of the photo's height. Creases go on past a photo's edge.
const MARGIN = 0.1;

function element(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

const nearest = (items, measure, reach) =>
  items.map((item) => [measure(item), item]).filter(([gap]) => gap <= reach).sort((a, b) => a[0] - b[0])[0]?.[1];

export class Canvas {
  #svg = document.querySelector("#canvas");
  #own = { strokes: [] };
  #rows = [1, 0];
  #store;
  #bounds;
  #chosen;
  #drag;

  constructor(store, [width, height]) {
    const margin = MARGIN * height;
    this.#store = store;
    this.#bounds = [[-margin, width - 1 + margin], [-margin, height - 1 + margin]];
    this.#svg.setAttribute("viewBox", `${-margin - 0.5} ${-margin - 0.5} ${width + 2 * margin} ${height + 2 * margin}`);
    for (const [name, value] of Object.entries({ x: -0.5, y: -0.5, width, height })) this.#svg.firstChild.setAttribute(name, value);
    this.#svg.addEventListener("pointerdown", (event) => this.#press(event));
    this.#svg.addEventListener("pointermove", (event) => this.#move(event));
    for (const name of ["pointerup", "pointercancel"]) this.#svg.addEventListener(name, () => (this.#drag = null));
    new ResizeObserver(() => this.#paint()).observe(this.#svg);
    store.watch(() => this.#paint());
  }

  // `drawing` is the server's answer for the person of this name.
  show(name, drawing) {
    const weight = ({ depths }) => depths.reduce((sum, depth) => sum + depth);
    const isNew = name !== this.#own.name;
    this.#svg.firstChild.setAttribute("href", drawing.images[0]);
    this.#own = { name, strokes: drawing.strokes.map(strokeAlong) };
    this.#rows = drawing.rows;
    if (isNew) this.#chosen = nearest(this.#creases(), ({ stroke }) => -weight(stroke), Infinity);
    this.#paint();
  }

  // Each with its place in the person's edits.
  #creases() {
    const state = this.#store.state, { changed, drawn, blank } = editsOf(state);
    const own = this.#own.name === nameOf(state) && !blank ? this.#own.strokes : [];
    return [
      ...own.map((stroke, number) => ({ list: "changed", number, stroke: number in changed ? changed[number] : stroke })),
      ...drawn.map((stroke, number) => ({ list: "drawn", number, stroke })),
    ].filter(({ stroke }) => stroke);
  }

  #isChosen = ({ list, number }) => list === this.#chosen?.list && number === this.#chosen.number;

  get #pixel() { return 1 / (this.#svg.getScreenCTM()?.a || 1); }

  #paint() {
    const state = this.#store.state, shown = ([x, y]) => [x, y * this.#rows[0] + this.#rows[1]];
    const line = (path, kind) => element("polyline", { points: path.map(shown).join(" "), class: kind });
    const dot = (place) => element("circle", { cx: place[0], cy: shown(place)[1], r: DOT_RADIUS * this.#pixel });
    const creases = this.#creases(), { draft } = editsOf(state);
    const chosen = state.tool === "move" && creases.find(this.#isChosen);
    const parts = creases.map((crease) => line(pathOf(crease.stroke), crease === chosen ? "chosen" : ""));
    if (chosen) parts.push(...chosen.stroke.dots.map(dot));
    if (draft.length) parts.push(line(lineThrough(draft), "chosen"), ...draft.map(dot));
    this.#svg.lastChild.replaceChildren(...(isSeed(state.seed) ? parts : []));
  }

  #placeOf(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.#svg.getScreenCTM().inverse());
    const [across, down] = [x, y].map((value, axis) => Math.min(Math.max(value, this.#bounds[axis][0]), this.#bounds[axis][1]));
    return [across, (down - this.#rows[1]) / this.#rows[0]];
  }

  #press(event) {
    const state = this.#store.state;
    if (event.button || !event.isPrimary || !isSeed(state.seed)) return;
    const place = this.#placeOf(event), reach = (REACH[event.pointerType] ?? REACH.mouse) * this.#pixel;
    const dotOf = (dots, within = reach) => nearest([...dots.keys()], (index) => distance(dots[index], place), within);
    const creases = this.#creases(), { draft } = editsOf(state);
    const touched = nearest(creases, ({ stroke }) => distanceToPath(pathOf(stroke), place), reach);
    this.#svg.setPointerCapture(event.pointerId);
    if (state.tool === "draw") {
      const index = dotOf(draft, DOT_RADIUS * this.#pixel) ?? draft.length;
      this.#drag = { put: (edits, to) => (edits.draft[index] = to) };
      this.#move(event);
    } else if (state.tool === "erase") {
      if (touched) this.#store.change((next) => (editable(next)[touched.list][touched.number] = null));
    } else {
      const held = creases.find((crease) => this.#isChosen(crease) && dotOf(crease.stroke.dots) !== undefined);
      this.#chosen = held ?? touched ?? this.#chosen;
      this.#drag = (held ?? touched) && this.#grab(this.#chosen, dotOf(this.#chosen.stroke.dots), place);
      this.#paint();
    }
  }

  // A dot, or between dots, the whole crease.
  #grab({ list, number, stroke }, index, from) {
    const shifted = (to) => (dot, at) =>
      (index ?? at) === at ? dot.map((value, axis) => value + to[axis] - from[axis]) : dot;
    return { from, put: (edits, to) => (edits[list][number] = { ...stroke, dots: stroke.dots.map(shifted(to)) }) };
  }

  #move(event) {
    const drag = this.#drag;
    if (!drag || !event.isPrimary) return;
    const place = this.#placeOf(event);
    // A click that only chooses a crease may tremble.
    if (drag.from && distance(drag.from, place) < 3 * this.#pixel) return;
    drag.from = null;
    this.#store.change((state) => drag.put(editable(state), place), drag);
  }
}
