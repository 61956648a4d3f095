// Clicking the points of the floor, from which an analysis gets its metres.

import { copyable, fill, h, quoted } from "../dom.js";
import { button } from "../keys.js";
import { fail, say } from "../messages.js";
import { distance, dot, pathOf } from "../shapes.js";
import { UndoStack } from "../undo.js";
import { Viewer } from "../viewer.js";

const CORNERS = 4;
const MAX_POINTS = 100;
const REACH_PX = 10;
const COLOUR = "#f0e442";
const GRID_COLOUR = "#56b4e9";

export async function mount(root, page) {
  const view = new FloorView(root, page, await page.get("cameras"));
  await view.open(view.cameras[0]);
  return view;
}

const placeOf = (point) => [point.x_px, point.y_px];
const pixelsOf = ([x, y]) => ({ x_px: Math.round(x * 10) / 10, y_px: Math.round(y * 10) / 10 });

/** A decimal comma is as good as a point. Gives null for an empty field, and NaN for one that is no number. */
function numberIn(input) {
  const text = input.value.trim().replace(/\s*m$/, "").replace(",", ".");
  return text ? (Math.abs(text) <= 1e8 ? Number(text) : NaN) : null;
}

class FloorView {
  draft = { points: [] };
  /** What the server made of the draft: a problem, or the floor's grid, or nothing yet. */
  check = {};
  /** The points as they look during a drag. */
  dragged = null;

  constructor(root, page, cameras) {
    Object.assign(this, { page, cameras });
    this.history = new UndoStack(() => this.renderTools());
    this.viewer = new Viewer({
      draw: (context) => this.draw(context),
      click: (place) => this.add(place),
      drag: (place) => this.drag(place),
    });
    this.actions = {
      back: { key: "Backspace", label: "Delete the last point", run: () => this.remove(this.draft.points.length - 1) },
      next: { key: ["n", "PageDown"], label: "Next camera", run: () => this.step(1) },
      previous: { key: ["p", "PageUp"], label: "Previous camera", run: () => this.step(-1) },
    };
    this.keys = [...Object.values(this.actions), ...this.history.keys, ...this.viewer.keys];
    this.tools = h(".bar");
    this.hint = h(".bar.hint");
    this.form = h(".stack");
    this.result = h(".stack", { role: "status" });
    const panel = h("aside.panel.floor", h("h2", "The floor"), this.form, this.result);
    fill(root, h(".stage", this.tools, this.viewer.element, this.hint), panel);
  }

  async open(camera) {
    const query = { camera: camera.name };
    this.camera = camera;
    this.history.clear();
    this.display({ points: [] }, {});
    try {
      const { draft, check, size, exists } = await this.page.get("floor", query);
      if (camera !== this.camera) return;
      camera.exists = exists;
      this.display(draft, check);
      await this.viewer.load(this.page.url("picture", query), size);
    } catch (error) {
      if (this.cameras.length === 1) throw error;
      this.viewer.clear();
      fail(error);
    }
  }

  step(step) {
    return this.open(this.cameras.at((this.cameras.indexOf(this.camera) + step) % this.cameras.length));
  }

  pointNear(place) {
    return this.draft.points.findIndex((point) => distance(placeOf(point), place) < REACH_PX * this.viewer.pixel);
  }

  add(place) {
    const { points } = this.draft;
    if (this.pointNear(place) >= 0) return;
    if (points.length >= MAX_POINTS) return say(`A floor can have at most ${MAX_POINTS} points.`);
    this.change({ points: [...points, { ...pixelsOf(place), x_m: null, y_m: null }] });
    if (points.length + 1 >= CORNERS) this.fields.find(({ input }) => !input.value)?.input.focus();
  }

  remove(index) {
    if (index >= 0) this.change({ points: this.draft.points.toSpliced(index, 1) });
  }

  drag(from) {
    const index = this.pointNear(from);
    if (index < 0) return null;
    const movedTo = (place) => this.draft.points.with(index, { ...this.draft.points[index], ...pixelsOf(place) });
    const show = (points) => {
      this.dragged = points;
      this.viewer.redraw();
    };
    return {
      move: (place) => show(movedTo(place)),
      cancel: () => show(null),
      end: (place) => {
        show(null);
        this.change({ points: movedTo(place) });
      },
    };
  }

  /** The first four points as the corners of a rectangle, of which one side may still be unknown. */
  setSides(first, second) {
    const corners = [[0, 0], [first, 0], [first, second], [0, second]];
    const placed = (point, index) => (index < CORNERS ? { ...point, x_m: corners[index][0], y_m: corners[index][1] } : point);
    this.change({ points: this.draft.points.map(placed) });
  }

  /** Both are null unless the first four points are such a rectangle. */
  get sides() {
    const [a, b, c, d] = this.draft.points;
    const isRectangle = !a.x_m && !a.y_m && !b.y_m && !d.x_m && b.x_m === c.x_m && c.y_m === d.y_m;
    return isRectangle ? [b.x_m, c.y_m] : [null, null];
  }

  async copyFrom(other) {
    const { draft, size } = await this.page.get("floor", { camera: other });
    if (!draft.points.length) return say(`${other} has no floor yet.`);
    const { width, height } = this.viewer;
    const scaled = (point) => ({ ...point, ...pixelsOf([(point.x_px * width) / size.width, (point.y_px * height) / size.height]) });
    this.change({ ...draft, points: draft.points.map(scaled) });
  }

  change(changes) {
    const before = this.draft;
    const after = { ...before, ...changes };
    this.history.perform(() => this.apply(after), () => this.apply(before));
  }

  async apply(draft) {
    const { camera } = this;
    this.display(draft, {});
    try {
      const check = await this.page.save(`save?${new URLSearchParams({ camera: camera.name })}`, draft);
      camera.exists = true;
      if (draft === this.draft) this.display(draft, check);
    } catch (error) {
      fail(error);
      if (camera === this.camera) await this.open(camera);
    }
  }

  display(draft, check) {
    // The fields are kept where they can be, since the Tab or click that ends the typing is on its way to one.
    const layout = `${draft.points.length} ${this.camera.name}`;
    Object.assign(this, { draft, check });
    if (layout !== this.layout) this.renderForm();
    this.layout = layout;
    for (const { input, read } of this.fields) {
      const value = read() ?? null;
      if (value !== input.shown) input.value = value ?? "";
      input.shown = value;
    }
    this.renderTools();
    this.renderResult();
    this.viewer.redraw();
  }

  draw(context) {
    const { viewer, check } = this;
    const places = (this.dragged ?? this.draft.points).map(placeOf);
    if (check.lines && !this.dragged) {
      const trusted = check.trusted.reduce((path, outline) => pathOf(outline, path), new Path2D());
      const rest = new Path2D(trusted);
      rest.rect(0, 0, viewer.width, viewer.height);
      context.fillStyle = "#000a";
      context.fill(rest, "evenodd");
      const grid = new Path2D();
      for (const line of check.lines) line.forEach((place, index) => (index ? grid.lineTo(...place) : grid.moveTo(...place)));
      context.save();
      context.clip(trusted, "evenodd");
      viewer.stroke(context, grid, GRID_COLOUR, 1);
      context.restore();
    }
    viewer.stroke(context, pathOf(places.slice(0, CORNERS)), COLOUR, 2);
    places.forEach(([x, y], index) => {
      viewer.stroke(context, dot([x, y], 5 * viewer.pixel), COLOUR, 2);
      viewer.label(context, `${index + 1}`, [x, y + (y < viewer.height / 2 ? 22 : -22) * viewer.pixel], COLOUR);
    });
  }

  renderTools() {
    const { length } = this.draft.points;
    fill(this.tools, button(this.actions.back, { disabled: !length }), h(".grow"), this.history.buttons());
    let hint = [h("strong", "Check the grid."), " It should lie flat on the floor. Drag a point to move it, or click to add one as a check."];
    if (length < CORNERS) {
      hint = [h("strong", `Click corner ${length + 1} of 4`), " of a rectangle on the floor, such as the pen. Click the corners in order, where the walls meet the floor."];
    } else if (!this.check.lines) hint = [h("strong", "Type the distances in metres"), " in the panel. Drag a point to move it."];
    fill(this.hint, h("span", hint));
  }

  field(label, read, write) {
    const input = h("input", {
      inputmode: "decimal",
      "aria-label": label,
      onchange: () => {
        const value = numberIn(input);
        if (!Number.isNaN(value)) return write(value);
        input.value = read() ?? "";
        say("Type a number of metres, such as 2.5.");
      },
      onkeydown: ({ key }) => key === "Enter" && input.blur(),
    });
    this.fields.push({ input, read });
    return input;
  }

  labelled(label, read, write) {
    return h("label", label, this.field(label, read, write));
  }

  renderForm() {
    const { cameras, camera } = this;
    const { points } = this.draft;
    const options = (shown) => shown.map((one) => h("option", { selected: one === camera, value: one.name }, one.name));
    const others = cameras.filter((one) => one !== camera);
    const choose = ({ target }) => this.open(cameras[target.selectedIndex]);
    const copy = ({ target }) => target.selectedIndex && this.copyFrom(target.value);
    this.fields = [];
    fill(
      this.form,
      others.length > 0 && h("select", { "aria-label": "Camera", onchange: choose }, options(cameras)),
      points.length < CORNERS && h("p.soft", "With four points of the floor, an analysis gives distances in metres and birds per m². You can use any four points, if you know their positions and no three of them are in a line."),
      !points.length && others.length > 0 && h("select", { "aria-label": "Copy", onchange: copy }, h("option", "Copy the floor of…"), options(others)),
      points.length >= CORNERS && [
        this.labelled("From 1 to 2 (m)", () => this.sides[0], (value) => this.setSides(value, this.sides[1])),
        this.labelled("From 2 to 3 (m)", () => this.sides[1], (value) => this.setSides(this.sides[0], value)),
        h("p.soft.small", "If the points are not a rectangle, type where each one is."),
        h("table", h("tr", ["Point", "x (m)", "y (m)", ""].map((text) => h("th", text))), points.map((_, index) => this.row(index))),
        this.labelled("Camera's height (m), if known", () => this.draft.camera_height_m, (value) => this.change({ camera_height_m: value })),
      ],
    );
  }

  row(index) {
    const cell = (axis) => {
      const name = `${axis}_m`;
      const write = (value) => this.change({ points: this.draft.points.with(index, { ...this.draft.points[index], [name]: value }) });
      return h("td", this.field(`${axis} of point ${index + 1}`, () => this.draft.points[index][name], write));
    };
    return h("tr", h("td", `${index + 1}`), cell("x"), cell("y"), h("td", h("button.quiet", { tabindex: -1, onclick: () => this.remove(index) }, "Delete")));
  }

  renderResult() {
    const { check, camera } = this;
    if (!check.lines) return fill(this.result, check.problem && h(".card.bad", check.problem));
    const facts = [
      `The area of the marked floor is ${check.area_m2.toFixed(2)} m². A square of the grid is ${check.step_m} m wide.`,
      check.error_m !== null && `The points agree within ${Math.ceil(check.error_m * 100)} cm.`,
      check.camera_height_m && !this.draft.camera_height_m && `The camera seems to be ${check.camera_height_m.toFixed(1)} m above the floor.`,
      !check.is_all_trusted && "Nothing is measured in the dark part. It is too near the horizon, or too far from the points.",
    ];
    fill(
      this.result,
      h(".card.good", facts.filter(Boolean).join(" ")),
      check.is_stretched && h(".card.warn", "An ordinary camera would not see the points like this. Check whether the two sides are swapped."),
      !check.camera_height_m && h(".card.warn", "Type the camera's height. Without it, distances are a few per cent too long, because a bird's body is nearer to the camera than the floor is."),
      camera.exists && this.usage(),
    );
  }

  usage() {
    const { path } = this.camera;
    if (this.cameras.length > 1) {
      return [h("p", "Put this path in the column “floor” of your sheet of recordings, in the rows of this camera."), copyable(path)];
    }
    const folder = quoted(this.page.study.folder);
    const command = `mmhen analyze ${folder} --floor ${quoted(path)} --out ${folder} --overwrite`;
    return [h("p", "This command gives the figures in metres. It does not run the model again."), copyable(command)];
  }
}
