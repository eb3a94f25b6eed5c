// A person is a mix and a seed, which decide their skin. Edits belong to the person, so one skin never has two names.

import { pathOf } from "./curves.js";

const UNEDITED = { tone: null, blank: false, changed: {}, drawn: [], draft: [] };
// How a drawn crease fades towards its ends.
const TAPER = [0, 0.7, 1, 1, 1, 1, 1, 0.7, 0];

export const isSeed = (text) => /^\s*\d{1,15}\s*$/.test(text);
export const nameOf = ({ mix, seed }) => `${mix} ${Number(seed)}`;
export const randomSeed = () => String(crypto.getRandomValues(new Uint32Array(1))[0] % 1e9);
export const editsOf = (state, name = nameOf(state)) => state.edits[name] ?? UNEDITED;
export const editable = (state) => (state.edits[nameOf(state)] ??= structuredClone(UNEDITED));

export function finishDraft(state) {
  if (editsOf(state).draft.length < 2) return;
  const edits = editable(state);
  edits.drawn.push({ dots: edits.draft, depths: TAPER.map((share) => share * state.depth) });
  edits.draft = [];
}

// As the server reads a person.
export function described(state, name = nameOf(state)) {
  const [mix, seed] = name.split(" "), { tone, blank, changed, drawn } = editsOf(state, name);
  const sent = (stroke) => stroke && { path: pathOf(stroke), depths: stroke.depths };
  const moved = Object.fromEntries(Object.entries(changed).map(([number, stroke]) => [number, sent(stroke)]));
  return { mix, seed: Number(seed), tone, blank, changed: moved, drawn: drawn.filter(Boolean).map(sent) };
}
