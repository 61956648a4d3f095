// A page of looping clips, of which one is selected.

import { fill, h } from "../../dom.js";
import { fetchPicture, Loop } from "../../loop.js";

export class Grid {
  /** Each is {places, picture, caption, behaviour}. `behaviour` is the name that the person gave. */
  items = [];
  index = 0;
  element = h(".grid.clips");
  #loops = [];

  constructor(view) {
    this.view = view;
    this.page = view.page;
    const columns = () => getComputedStyle(this.element).gridTemplateColumns.split(" ").length;
    this.moves = [
      { key: "ArrowRight", label: "Select the next clip", run: () => this.select(this.index + 1) },
      { key: "ArrowLeft", label: "Select the previous clip", run: () => this.select(this.index - 1) },
      { key: "ArrowDown", label: "Select the clip below", run: () => this.select(this.index + columns()) },
      { key: "ArrowUp", label: "Select the clip above", run: () => this.select(this.index - columns()) },
    ];
  }

  /** Start to fetch an item's loop. */
  fetch(item) {
    item.picture ??= fetchPicture(this.page.url("picture", { places: JSON.stringify(item.places) }));
    item.picture.catch(() => {});
    return item;
  }

  showItems(items, index = 0) {
    this.pause();
    this.items = items;
    this.#loops = items.map(() => new Loop());
    const tile = (item, number) => {
      const loop = this.#loops[number];
      const element = h(".tile", { onclick: () => this.select(number) }, loop.element, h(".caption"));
      loop.load(this.fetch(item).picture).catch((error) => loop.element.replaceWith(h(".loop.soft.small", error.message)));
      return element;
    };
    fill(this.element, items.map(tile));
    this.select(index);
  }

  showMessage(...parts) {
    this.showItems([]);
    fill(this.element, h(".empty", parts));
  }

  select(index) {
    this.index = Math.max(0, Math.min(index, this.items.length - 1));
    this.items.forEach((item, number) => {
      const tile = this.element.children[number];
      tile.setAttribute("aria-selected", number === this.index);
      tile.classList.toggle("named", Boolean(item.behaviour));
      fill(tile.lastChild, item.behaviour ? h("strong", item.behaviour) : item.title, item.caption && h(".soft.small", item.caption));
    });
    this.element.children[this.index]?.scrollIntoView({ block: "nearest" });
  }

  /** Name the selected item, as a step that can be undone. `save(item)` sends it. */
  rename(behaviour, save) {
    const { items, index } = this;
    const item = items[index];
    const before = item.behaviour ?? null;
    const set = (name) => {
      this.view.recount(item.behaviour, name);
      item.behaviour = name;
      if (this.items === items) this.select(index);
      else this.showItems(items, index);
      return save(item);
    };
    return this.view.history.perform(() => set(behaviour), () => set(before));
  }

  play() {
    for (const loop of this.#loops) loop.play();
  }

  pause() {
    for (const loop of this.#loops) loop.pause();
  }
}
