// The list of frames, as small pictures.

import { count, fill, h } from "../../dom.js";

export function captionOf({ file, time_s }) {
  if (time_s === null) return file;
  const parts = [time_s / 3600, (time_s / 60) % 60, time_s % 60].map((part) =>
    String(Math.floor(part)).padStart(2, "0"),
  );
  return `${file} at ${parts.slice(time_s < 3600 ? 1 : 0).join(":")}`;
}

export class Strip {
  element = h("nav.strip", { "aria-label": "Frames" });
  #tiles = new Map();

  constructor(page, onchoose) {
    Object.assign(this, { page, onchoose });
  }

  show(frames) {
    fill(
      this.element,
      frames.map((frame) => this.#tileOf(frame)),
    );
    frames.forEach((frame) => this.update(frame));
  }

  select(chosen) {
    for (const [frame, tile] of this.#tiles) tile.setAttribute("aria-current", frame === chosen);
    this.#tileOf(chosen).scrollIntoView({ block: "nearest" });
  }

  update(frame) {
    const { tally, doubt } = frame;
    const own = doubt
      ? tally.corrections && `${tally.corrections} corrected`
      : tally.birds && count(tally.birds, "bird");
    const badges = tally.checked
      ? [h("span.good", "✓ Checked")]
      : [own ? h("span.good", own) : doubt?.disputed > 0 && h("span.warn", `${doubt.disputed} doubtful`)];
    fill(this.#tileOf(frame).lastChild, badges, doubt?.held_out && h("span", "Test"));
  }

  #tileOf(frame) {
    if (!this.#tiles.has(frame)) {
      const size = { width: frame.width, height: frame.height };
      const picture = h("img", {
        loading: "lazy",
        fetchpriority: "low",
        src: this.page.url(frame.route("thumbnail")),
        alt: captionOf(frame),
        ...size,
      });
      const attributes = { title: captionOf(frame), tabindex: -1, onclick: () => this.onchoose(frame) };
      this.#tiles.set(frame, h("button", attributes, picture, h(".badges")));
    }
    return this.#tiles.get(frame);
  }
}
