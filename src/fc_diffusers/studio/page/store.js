// The page's whole state as one value, which lasts over a reload and can be undone.

const MOST_UNDONE = 200;
// Changes by one control that follow each other this closely are undone together.
const ONE_GESTURE_MS = 800;

export class Store {
  #past = [];
  #future = [];
  #gesture = {};
  #listeners = [];
  #name;

  constructor(name, fresh) {
    this.#name = name;
    this.state = { ...fresh, ...JSON.parse(localStorage.getItem(name)) };
    localStorage.setItem(name, JSON.stringify(this.state));
    // Or a second tab would save its old state over this one's work.
    addEventListener("storage", (event) => {
      if (event.key !== name || !event.newValue) return;
      this.#past = [];
      this.#future = [];
      this.state = JSON.parse(event.newValue);
      this.#tell();
    });
  }

  get canUndo() { return this.#past.length > 0; }
  get canRedo() { return this.#future.length > 0; }

  watch(listener) {
    this.#listeners.push(listener);
    listener(this.state);
  }

  // `edit` changes a copy of the state. `gesture` is a control's name, or an object that stands for one drag.
  change(edit, gesture) {
    const next = structuredClone(this.state), now = Date.now();
    edit(next);
    if (JSON.stringify(next) === JSON.stringify(this.state)) return;
    const isRecent = typeof gesture === "object" || now - this.#gesture.time < ONE_GESTURE_MS;
    if (!(gesture && gesture === this.#gesture.name && isRecent)) this.#past = [...this.#past.slice(-MOST_UNDONE), this.state];
    this.#gesture = { name: gesture, time: now };
    this.#future = [];
    this.#set(next);
  }

  undo() { this.#travel(this.#past, this.#future); }
  redo() { this.#travel(this.#future, this.#past); }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.state);
    this.#gesture = {};
    this.#set(from.pop());
  }

  #set(state) {
    this.state = state;
    this.#tell();
    localStorage.setItem(this.#name, JSON.stringify(state));
  }

  #tell() {
    for (const listener of this.#listeners) listener(this.state);
  }
}
