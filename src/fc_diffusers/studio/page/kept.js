// The people who are kept, which is exactly what is exported.

import { ask } from "./api.js";
import { find } from "./controls.js";
import { described, isSeed, nameOf } from "./people.js";

export function bindKept(store, tell) {
  const items = new Map();
  let isExporting = false, isDrawing = false;

  function newItem(name) {
    const item = find("#kept-person").content.firstElementChild.cloneNode(true), [mix, seed] = name.split(" ");
    item.querySelector("span").textContent = name;
    item.querySelector(".open").addEventListener("click", () => store.change((state) => Object.assign(state, { mix, seed })));
    item.querySelector(".remove").ariaLabel = `Remove ${name}`;
    item.querySelector(".remove").addEventListener("click", () =>
      store.change((state) => (state.kept = state.kept.filter((each) => each !== name))));
    return { item };
  }

  // One at a time, so that the main picture never waits behind a long list.
  async function drawThumbnails() {
    if (isDrawing) return;
    isDrawing = true;
    for (let next; (next = [...items.values()].find(({ wanted, shown }) => wanted !== shown)); ) {
      const asked = next.wanted, drawing = await ask("drawing", JSON.parse(asked)).catch(() => null);
      if (drawing) next.item.querySelector("img").src = drawing.images[0];
      next.shown = asked;
      next.item.ariaBusy = !drawing || asked !== next.wanted;
    }
    isDrawing = false;
  }

  function paint(state) {
    const current = isSeed(state.seed) && nameOf(state), isKept = state.kept.includes(current);
    if (state.kept.join() !== [...items.keys()].join()) {
      const earlier = new Map(items);
      items.clear();
      for (const name of state.kept) items.set(name, earlier.get(name) ?? newItem(name));
      find("#kept").replaceChildren(...[...items.values()].map(({ item }) => item));
    }
    for (const [name, entry] of items) {
      entry.wanted = JSON.stringify({ person: described(state, name), look: state.look, images: 1 });
      if (entry.wanted !== entry.shown) entry.item.ariaBusy = true;
      entry.item.querySelector(".open").ariaCurrent = name === current;
    }
    find("#keep").textContent = isKept ? "Kept, with every edit" : "Keep this person";
    find("#keep").disabled = isKept || !current;
    find("#export").textContent = isExporting ? "Exporting…" : `Export ${state.kept.length} kept`;
    find("#export").disabled = isExporting || !state.kept.length;
    drawThumbnails();
  }

  find("#keep").addEventListener("click", () => store.change((state) => state.kept.push(nameOf(state))));
  find("#export").addEventListener("click", async () => {
    const state = store.state, people = state.kept.map((name) => described(state, name));
    isExporting = true;
    tell("");
    paint(state);
    await ask("export", { people, look: state.look, folder: state.folder })
      .then(({ message }) => tell(message), (error) => tell(error.message, true));
    isExporting = false;
    paint(store.state);
  });
  store.watch(paint);
}
