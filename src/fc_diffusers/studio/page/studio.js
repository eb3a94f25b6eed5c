// The pictures always belong to the state: they are marked as pending until the answer for that very state has come.

import { ask, newestOnly } from "./api.js";
import { Canvas } from "./canvas.js";
import { bindComparing } from "./comparing.js";
import { bindControls, find } from "./controls.js";
import { bindKept } from "./kept.js";
import { described, editsOf, isSeed, nameOf, randomSeed } from "./people.js";
import { Store } from "./store.js";

const STATE_VERSION = 1;

function tell(text, isError) {
  Object.assign(find("#status"), { textContent: text, className: isError ? "error" : "" });
}

function bindTabs() {
  const tabs = document.querySelectorAll("[role=tab]");
  for (const tab of tabs) {
    tab.addEventListener("click", () => {
      for (const each of tabs) {
        each.ariaSelected = each === tab;
        document.getElementById(each.getAttribute("aria-controls")).hidden = each !== tab;
      }
      dispatchEvent(new Event("tabchange"));
    });
  }
}

function bindPictures(store, model) {
  const pictures = find("#pictures"), canvas = new Canvas(store, model.size);
  const mates = Array.from({ length: model.images }, (_, i) => Object.assign(new Image(), { alt: `Image ${i + 1}` }));
  let wanted;

  function show(drawing) {
    pictures.ariaBusy = false;
    if (drawing.error || pictures.classList.contains("failed")) tell(drawing.error ?? "", drawing.error);
    if (pictures.classList.toggle("failed", Boolean(drawing.error))) return (wanted = null);
    canvas.show(nameOf(store.state), drawing);
    mates.forEach((mate, i) => (mate.src = drawing.images[i]));
    if (drawing.tone && !editsOf(store.state).tone) find("#tone").value = drawing.tone;
  }

  const draw = newestOnly("drawing", show);
  find("#mates").append(...mates);
  store.watch((state) => {
    if (!isSeed(state.seed)) {
      draw(null);
      return show({ error: "A seed is a whole number, of up to 15 digits." });
    }
    const question = { person: described(state), look: state.look, images: model.images };
    if (JSON.stringify(question) === wanted) return;
    wanted = JSON.stringify(question);
    pictures.ariaBusy = true;
    draw(question);
  });
}

addEventListener("error", (event) => tell(event.message, true));
bindTabs();
bindComparing();
const model = await ask("model");
const store = new Store(`studio ${STATE_VERSION} ${model.model}`, {
  seed: randomSeed(),
  mix: model.mixes[0],
  edits: {},
  kept: [],
  look: { variation: "none", capture: {}, brow_raise: null, light: null },
  tool: "move",
  depth: 0.5,
  folder: "studio-set",
});
bindControls(store, model);
bindPictures(store, model);
bindKept(store, tell);
document.body.classList.add("ready");
