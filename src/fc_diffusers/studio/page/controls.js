// Each control shows one part of the state, and changes it.

import { editable, editsOf, finishDraft, isSeed, randomSeed } from "./people.js";

export const find = (selector) => document.querySelector(selector);

const USUAL_RAISE = 0.5;
const INSTRUCTIONS = {
  move: "Click a crease to choose it. Drag one of its dots to bend it, or the line to move all of it.",
  draw: "Click points along the new crease, in order and in any direction. Then finish it, or press Enter.",
  erase: "Click a crease to erase it.",
};

function fillIn(model) {
  find("#mix").append(...model.mixes.map((name) => new Option(name)));
  find("#variation").append(...model.variations.map((name) => new Option(name)));
  for (const name of model.amounts) {
    const label = Object.assign(document.createElement("label"), { textContent: name.replace("_", " ") });
    label.append(Object.assign(document.createElement("input"), { id: `amount-${name}`, type: "range", max: 3, step: 0.1 }));
    find("#amounts").append(label);
  }
  for (const part of document.querySelectorAll(".needs-tone")) part.hidden = !model.has_tone;
  find(".needs-relief").hidden = !model.has_relief;
}

export function bindControls(store, model) {
  function bind(selector, read, write) {
    const control = find(selector), field = ["checkbox", "radio"].includes(control.type) ? "checked" : "value";
    control.addEventListener("input", () => {
      const value = control.type === "range" ? control.valueAsNumber : control[field];
      store.change((state) => write(state, value), control.type === "radio" ? undefined : selector);
    });
    store.watch((state) => {
      const value = read(state);
      if (value !== null && String(control[field]) !== String(value)) control[field] = value;
      if (control.type === "range") control.title = value;
    });
  }
  const onClick = (selector, edit) => find(selector).addEventListener("click", () => store.change(edit));

  fillIn(model);
  for (const name of ["seed", "mix", "depth", "folder"]) bind(`#${name}`, (state) => state[name], (state, value) => (state[name] = value));
  for (const tool in INSTRUCTIONS) bind(`[value="${tool}"]`, (state) => state.tool === tool, (state) => (state.tool = tool));
  bind("#tone", (state) => editsOf(state).tone, (state, tone) => (editable(state).tone = tone));
  bind("#variation", ({ look }) => look.variation, ({ look }, name) => (look.variation = name));
  bind("#brow-raise", ({ look }) => look.brow_raise ?? USUAL_RAISE, ({ look }, value) => (look.brow_raise = value));
  bind("#raise-varies", ({ look }) => look.brow_raise === null, ({ look }, varies) => (look.brow_raise = varies ? null : USUAL_RAISE));
  for (const [axis, selector] of ["#light-right", "#light-up"].entries()) {
    bind(selector, ({ look }) => look.light?.[axis] ?? 0, ({ look }, value) => ((look.light ??= [0, 0])[axis] = value));
  }
  bind("#light-varies", ({ look }) => look.light === null, ({ look }, varies) => (look.light = varies ? null : [0, 0]));
  for (const name of model.amounts) {
    bind(`#amount-${name}`, ({ look }) => look.capture[name] ?? 1, ({ look }, value) => (look.capture[name] = value));
  }

  onClick("#roll", (state) => (state.seed = randomSeed()));
  onClick("#blank", (state) => {
    Object.assign(state, { seed: randomSeed(), tool: "draw" });
    editable(state).blank = true;
  });
  onClick("#own-tone", (state) => (editable(state).tone = null));
  onClick("#finish", finishDraft);
  find("#undo").addEventListener("click", () => store.undo());
  find("#redo").addEventListener("click", () => store.redo());
  addEventListener("keydown", (event) => {
    if (find("#identities").hidden || event.target.matches("input:not([type]), select")) return;
    if (event.key.toLowerCase() === "z" && (event.ctrlKey || event.metaKey)) store[event.shiftKey ? "redo" : "undo"]();
    if (event.key === "Enter" && !event.target.matches("button, summary")) store.change(finishDraft);
  });

  store.watch((state) => {
    find("#instructions").textContent = INSTRUCTIONS[state.tool];
    find("#finish").disabled = editsOf(state).draft.length < 2;
    find("#tone").disabled = !isSeed(state.seed);
    find("#own-tone").disabled = !editsOf(state).tone;
    find("#undo").disabled = !store.canUndo;
    find("#redo").disabled = !store.canRedo;
  });
}
