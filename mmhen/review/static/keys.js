// Keys. An action is {key, label, run}: `key` is a name such as "n", "Ctrl+z" or "Shift+ArrowLeft", or a list of them.

import { h } from "./dom.js";

const SYMBOLS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
const CONTROL = navigator.platform.startsWith("Mac") ? "⌘" : "Ctrl";

/** The names that a key press may have, the best first. */
function namesOf(event) {
  const altGr = event.getModifierState("AltGraph");
  const control = (event.ctrlKey || event.metaKey) && !altGr;
  const typed = event.key === " " ? "Space" : event.key.length === 1 ? event.key.toLowerCase() : event.key;
  // Keys also work by their place, for keyboards with other letters and for those whose digits need Shift.
  const place = /^(?:Key|Digit)(.)$/.exec(event.code)?.[1].toLowerCase();
  const names = place && !/^[a-z]$/.test(typed) ? [typed, place] : [typed];
  return names.map((name) => {
    const shift = event.shiftKey && (name.length > 1 || /[a-z]/.test(name));
    return `${control ? "Ctrl+" : ""}${event.altKey && !altGr ? "Alt+" : ""}${shift ? "Shift+" : ""}${name}`;
  });
}

/** Run the action of a key press, unless the key belongs to the field or button that has the focus. */
export function pressKey(event, actions) {
  const target = event.target;
  if (!event.key || event.defaultPrevented) return;
  if (target.matches("textarea, select, input:not([type=checkbox], [type=radio])")) {
    if (event.key === "Escape") target.blur();
    return;
  }
  if (["Enter", " "].includes(event.key) && target.matches("button, a, summary, input")) return;
  for (const name of namesOf(event)) {
    const action = actions.find(({ key, run }) => run && [key].flat().includes(name));
    if (action) {
      event.preventDefault();
      return action.run(event);
    }
  }
}

export function keyCap(key) {
  const parts = key.split(/\+(?=.)/).map((part) => SYMBOLS[part] ?? (part === "Ctrl" ? CONTROL : part));
  return h("kbd", parts.map((part) => (part.length === 1 ? part.toUpperCase() : part)).join("+"));
}

/** A button for an action, which shows its key. `text` is shorter than the label, if it is given. */
export function button(action, attributes = {}, text = action.label) {
  const key = action.key && keyCap([action.key].flat()[0]);
  return h("button", { type: "button", onclick: () => action.run(), title: action.label, ...attributes }, text, key);
}

export function keyTable(actions) {
  const rows = actions.filter(({ key, label }) => key && label);
  return h(
    "dl.keys",
    rows.map(({ key, label }) => h("div", h("dt", label), h("dd", [key].flat().map(keyCap)))),
  );
}
