// Builds elements. Text is always set as text, so a name from a user's file can never become markup.

/** h("button.primary", {onclick: run, disabled: false}, "Teach"). Children that are null or false are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

/** Replace an element's children. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/**
 * As `fill`, but an element that looks the same stays, with its listeners. So a button keeps the focus, and
 * does not vanish between the press and the release of a click. Use it where equal buttons do equal things.
 */
export function patch(element, ...children) {
  const wanted = [...fill(document.createElement("div"), ...children).childNodes];
  wanted.forEach((node, index) => {
    const old = element.childNodes[index];
    const isSameBox =
      old && node.firstElementChild && !node.matches("button") && old.cloneNode().isEqualNode(node.cloneNode());
    if (!old) element.append(node);
    else if (old.isEqualNode(node)) return;
    else if (isSameBox) patch(old, ...node.childNodes);
    else old.replaceWith(node);
  });
  while (element.childNodes.length > wanted.length) element.lastChild.remove();
  return element;
}

/** count(3, "bird") is "3 birds". */
export function count(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}

export function duration(seconds) {
  if (seconds >= 7200) return count(Math.round(seconds / 3600), "hour");
  if (seconds >= 90) return count(Math.round(seconds / 60), "minute");
  return count(Math.max(1, Math.round(seconds)), "second");
}

/** A command or a path, with a button that copies it. */
export function copyable(text) {
  const copy = async ({ target }) => {
    await navigator.clipboard.writeText(text);
    target.textContent = "Copied";
  };
  return h(".copyable", h("code", text), h("button.quiet", { onclick: copy }, "Copy"));
}

/** A path as it is typed in a terminal. */
export function quoted(path) {
  if (/^[\w./:-]+$/.test(path)) return path;
  return /^([a-z]:|\\)\\/i.test(path) ? `"${path}"` : `'${path.replaceAll("'", "'\\''")}'`;
}
