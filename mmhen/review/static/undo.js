// Undo and redo for one view.

import { button } from "./keys.js";
import { say } from "./messages.js";

export class UndoStack {
  #done = [];
  #undone = [];

  /** `onchange` is called after every step, so that the view can draw `buttons()` again. */
  constructor(onchange = () => {}) {
    this.onchange = onchange;
    this.undo = { key: "Ctrl+z", label: "Undo", run: () => this.#step(this.#done, this.#undone, "undo") };
    this.redo = {
      key: ["Ctrl+y", "Ctrl+Shift+z"],
      label: "Redo",
      run: () => this.#step(this.#undone, this.#done, "redo"),
    };
    this.keys = [this.undo, this.redo];
  }

  buttons() {
    return [
      button(this.undo, { class: "quiet", disabled: !this.#done.length }),
      button(this.redo, { class: "quiet", disabled: !this.#undone.length }),
    ];
  }

  /** Call `redo` now, and remember the pair. */
  perform(redo, undo) {
    this.record(redo, undo);
    return redo();
  }

  /** Remember a step that is already done. */
  record(redo, undo) {
    this.#done.push({ redo, undo });
    this.#undone.length = 0;
    this.onchange();
  }

  clear() {
    this.#done.length = 0;
    this.#undone.length = 0;
    this.onchange();
  }

  #step(from, to, direction) {
    if (!from.length) return say(`There is nothing to ${direction}.`);
    to.push(from.pop());
    this.onchange();
    return to.at(-1)[direction]();
  }
}
