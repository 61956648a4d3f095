// One frame: what the server has saved, and on top of that the changes that are still on their way.

import { boundsOf, contains, cornersOf, pathOf } from "../../shapes.js";

const geometries = new WeakMap();

/** The polygons of a mark or of a model's bird, with their path and bounds. A click may have none yet. */
export function geometryOf(item) {
  if (!geometries.has(item)) {
    const { points = [], outline } = item;
    const box = points.length === 2 ? [cornersOf(boundsOf(points))] : [];
    const polygons = points.length > 2 ? [points] : outline.length ? outline : box;
    const path = polygons.reduce((all, polygon) => pathOf(polygon, all), new Path2D());
    const bounds = boundsOf(polygons.length ? polygons.flat() : points);
    // A shape that takes no clicks itself has a button at its highest point.
    const top = polygons.flat().find(([, y]) => y === bounds[1]);
    const button = item.action === "removed" ? (top ?? points[0]) : points.length === 1 ? points[0] : top;
    geometries.set(item, { polygons, path, bounds, button });
  }
  return geometries.get(item);
}

export function areaOf([left, top, right, bottom]) {
  return Math.max(right - left, 0) * Math.max(bottom - top, 0);
}

export function lacksOutline(mark) {
  return !mark.outline.length && mark.points.length < 3;
}

/** A change is {put, drop, checked}, as the server's class `Change` describes it. */
function applied(state, { put = [], drop = [], checked = state.checked }) {
  const marks = new Map([...state.marks, ...put].map((mark) => [mark.id, mark]));
  for (const id of drop) marks.delete(id);
  return { marks: [...marks.values()], checked };
}

export class Frame {
  /** These three are as the person sees them. `standing` are the model's birds that no mark has replaced. */
  marks = [];
  checked = false;
  standing = [];
  exclusions = [];
  /** The teaching's doubt about this frame, once there is a model. */
  doubt = null;
  #saved = null;
  #model = { stamp: null, birds: [] };
  #pending = [];

  constructor(page, { frame, file, tally }, onchange) {
    Object.assign(this, frame, { page, file, tally, onchange });
  }

  get loaded() {
    return this.#saved !== null;
  }

  route(name) {
    return `${name}?${new URLSearchParams({ frame: this.name })}`;
  }

  async load() {
    this.adopt(await this.page.get(this.route("frame")));
  }

  /** Take an answer of the server's, unless a later one is here already. */
  adopt(answer) {
    if (!this.loaded || answer.number > this.#saved.number) {
      if (!answer.birds && answer.model !== this.#model.stamp) this.load();
      if (answer.birds) {
        this.#model = { stamp: answer.model, birds: answer.birds };
        this.exclusions = answer.exclusions;
      }
      const hidden = answer.model === this.#model.stamp ? answer.hidden : this.#saved.hidden;
      this.#saved = { ...answer, hidden };
    }
    this.#update();
  }

  /** Show a change at once, and save it. */
  async change(change) {
    this.#pending.push(change);
    this.#update();
    let answer = this.#saved;
    try {
      answer = await this.page.save(this.route("change"), change);
    } finally {
      this.#pending.shift();
      this.adopt(answer);
    }
  }

  isSaved(mark) {
    return this.#saved.marks.includes(mark);
  }

  /** The change that would undo this one. */
  inverseOf({ put = [], drop = [], checked }) {
    const touched = new Set([...put.map(({ id }) => id), ...drop]);
    const earlier = this.marks.filter(({ id }) => touched.has(id));
    for (const { id } of earlier) touched.delete(id);
    return { put: earlier, drop: [...touched], checked: checked === undefined ? undefined : this.checked };
  }

  /** The smallest bird under a point. */
  birdAt(point) {
    const [x, y] = point;
    const hits = [...this.marks.filter((mark) => mark.is_bird), ...this.standing].filter((bird) => {
      const { bounds, polygons } = geometryOf(bird);
      const inBounds = x >= bounds[0] && y >= bounds[1] && x <= bounds[2] && y <= bounds[3];
      return inBounds && polygons.some((polygon) => contains(polygon, point));
    });
    return hits.sort((one, other) => areaOf(geometryOf(one).bounds) - areaOf(geometryOf(other).bounds))[0];
  }

  #update() {
    const { marks, checked } = this.#pending.reduce(applied, this.#saved);
    const hidden = new Set(this.#saved.hidden);
    const removed = new Set(marks.filter(({ action }) => action === "removed").map(({ outline }) => String(outline)));
    const stands = (bird, index) => !hidden.has(index) && !(this.#pending.length && removed.has(String(bird.outline)));
    this.marks = marks;
    this.checked = checked;
    this.standing = checked ? [] : this.#model.birds.filter(stands);
    this.tally = {
      birds: marks.filter((mark) => mark.is_bird && mark.action !== "accepted").length,
      corrections: marks.filter(({ action }) => action === "added" || action === "removed").length,
      checked,
    };
    this.onchange(this);
  }
}
