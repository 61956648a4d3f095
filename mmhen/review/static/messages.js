// What the page tells the person: passing messages, errors, and questions.

import { h } from "./dom.js";

const SHOWN_MS = 5000;
const messages = document.getElementById("messages");

function show(text, kind) {
  for (const earlier of [...messages.children]) {
    if (earlier.firstChild.textContent === text || earlier.matches(".note")) earlier.remove();
  }
  const close = h("button.quiet", { onclick: () => message.remove(), "aria-label": "Close" }, "×");
  const message = h(`.message.${kind}`, h("span", text), close);
  messages.append(message);
  return message;
}

/** Show a message for a few seconds. */
export function say(text) {
  const message = show(text, "note");
  setTimeout(() => message.remove(), SHOWN_MS);
}

/** Show an error until the person closes it. The banner already says when the server is gone. */
export function fail(error) {
  if (!error.offline) show(error.message ?? String(error), "error");
}

export function clearMessages() {
  messages.replaceChildren();
}

/** Resolves to true for the button `yes`, and to false for `no` or Escape. Without `no` it only informs. */
export function ask(title, content, yes = "OK", no = "Cancel") {
  const buttons = h(
    "form.row.end",
    { method: "dialog" },
    no && h("button", no),
    h("button.primary", { value: "yes", autofocus: true }, yes),
  );
  const dialog = h("dialog", h("h2", title), typeof content === "string" ? h("p", content) : content, buttons);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
