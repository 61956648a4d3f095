// Drawing zones and exclusions on a frame of each camera.

import { copyable, fill, h, quoted } from "../dom.js";
import { button } from "../keys.js";
import { fail, say } from "../messages.js";
import { boundsOf, cornersOf, middleOf } from "../shapes.js";
import { drawPolygon, Sketch, withinReach } from "../sketch.js";
import { UndoStack } from "../undo.js";
import { Viewer } from "../viewer.js";

const EXCLUDED = "exclude";
const EXCLUDED_COLOUR = "#ff6b6b";
const COLOURS = ["#56b4e9", "#f0e442", "#2ee6a6", "#e69f00", "#e9a3ff", "#ffffff"];

export async function mount(root, page) {
  const view = new ZonesView(root, page, await page.get("cameras"));
  await view.open(view.cameras[0]);
  return view;
}

class ZonesView {
  zones = [];
  /** A zone as it looks during a drag. */
  dragged = null;
  selected = null;
  excluding = false;

  constructor(root, page, { source, cameras }) {
    Object.assign(this, { page, source, cameras });
    this.history = new UndoStack(() => this.renderTools());
    this.viewer = new Viewer({
      draw: (context) => this.draw(context),
      click: (point) => this.sketch.add(point),
      drag: (point) => this.drag(point),
    });
    this.sketch = new Sketch(
      this.viewer,
      (points) => this.add(points),
      () => this.renderTools(),
    );
    this.actions = {
      zone: { key: "z", label: "Draw a zone", run: () => this.setTool(false) },
      exclusion: { key: "x", label: "Draw an exclusion", run: () => this.setTool(true) },
      select: { key: "s", label: "Select the next zone", run: () => this.selectNext() },
      rename: { key: "r", label: "Rename the selected zone", run: () => this.focusName() },
      remove: { key: "Delete", label: "Delete the selected zone", run: () => this.change(this.selected, null) },
      next: { key: ["n", "PageDown"], label: "Next camera", run: () => this.step(1) },
      previous: { key: ["p", "PageUp"], label: "Previous camera", run: () => this.step(-1) },
    };
    this.tools = h(".bar");
    this.hint = h(".bar.hint");
    this.panel = h("aside.panel");
    fill(root, h(".stage", this.tools, this.viewer.element, this.hint), this.panel);
  }

  get keys() {
    return [...Object.values(this.actions), ...this.sketch.keys, ...this.history.keys, ...this.viewer.keys];
  }

  async open(camera) {
    const query = { camera: camera.name };
    this.camera = camera;
    this.zones = [];
    this.history.clear();
    this.sketch.set([]);
    this.renderPanel();
    try {
      const { size } = await this.refresh();
      if (camera === this.camera) await this.viewer.load(this.page.url("picture", query), size);
    } catch (error) {
      if (this.cameras.length === 1) throw error;
      this.viewer.clear();
      fail(error);
    }
  }

  async refresh() {
    const { camera, zones: before } = this;
    const answer = await this.page.get("zones", { camera: camera.name });
    // The person may have drawn, or gone on, while the answer was on its way.
    if (camera === this.camera && before === this.zones) {
      camera.exists = answer.exists;
      if (JSON.stringify(answer.zones) !== JSON.stringify(before)) this.setZones(answer.zones);
    }
    return answer;
  }

  step(step) {
    return this.open(this.cameras.at((this.cameras.indexOf(this.camera) + step) % this.cameras.length));
  }

  setTool(excluding) {
    this.excluding = excluding;
    this.renderTools();
    this.viewer.redraw();
  }

  setZones(zones) {
    this.zones = zones;
    this.renderPanel();
    this.viewer.redraw();
  }

  add(points) {
    let number = 1;
    while (this.zones.some(({ name }) => name === `zone ${number}`)) number++;
    const zone = { id: crypto.randomUUID(), name: this.excluding ? EXCLUDED : `zone ${number}`, points };
    this.change(zone.id, zone);
    this.focusName();
  }

  /** A drag on a corner moves it. Any other draws a rectangle. */
  drag(from) {
    if (this.sketch.corners.length) return null;
    const isNear = (corner) => withinReach(this.viewer, corner, from);
    const zone = this.zones.findLast(({ points }) => points.some(isNear));
    const pointsFor = (to) =>
      zone ? zone.points.with(zone.points.findIndex(isNear), to) : cornersOf(boundsOf([from, to]));
    const show = (dragged) => {
      this.dragged = dragged;
      this.viewer.redraw();
    };
    return {
      move: (to) => show({ ...zone, points: pointsFor(to) }),
      cancel: () => show(null),
      end: (to) => {
        show(null);
        if (zone) this.change(zone.id, { ...zone, points: pointsFor(to) });
        else this.add(pointsFor(to));
      },
    };
  }

  /** Replace the zone of this id with `zone`, or with nothing. */
  change(id, zone) {
    const before = this.zones.find((one) => one.id === id) ?? null;
    if (before || zone)
      this.history.perform(
        () => this.apply(id, zone),
        () => this.apply(id, before),
      );
  }

  apply(id, zone) {
    const zones = this.zones.some((one) => one.id === id) ? this.zones : [...this.zones, { id }];
    this.selected = id;
    this.camera.exists = true;
    this.setZones(zones.flatMap((one) => (one.id === id ? (zone ?? []) : one)));
    return this.save(id, zone);
  }

  async save(id, zone) {
    const query = new URLSearchParams({ camera: this.camera.name });
    try {
      await this.page.save(`${zone ? "put" : "remove"}?${query}`, zone ?? id);
    } catch (error) {
      fail(error);
      await this.refresh();
    }
  }

  async copyFrom(other) {
    const { zones, size } = await this.page.get("zones", { camera: other });
    if (!zones.length) say(`${other} has no zones yet.`);
    const scaled = ([x, y]) => [(x * this.viewer.width) / size.width, (y * this.viewer.height) / size.height];
    for (const zone of zones) this.change(zone.id, { ...zone, points: zone.points.map(scaled) });
    this.renderPanel();
  }

  select(id) {
    this.selected = id;
    for (const row of this.panel.querySelectorAll(".zone")) row.setAttribute("aria-current", row.dataset.id === id);
    this.viewer.redraw();
  }

  selectNext() {
    const index = this.zones.findIndex(({ id }) => id === this.selected);
    this.select(this.zones[(index + 1) % this.zones.length]?.id);
  }

  focusName() {
    this.panel.querySelector(".zone[aria-current=true] input")?.select();
  }

  /** Shapes with one name are one zone, and have one colour. */
  colourOf(name) {
    const names = [...new Set(this.zones.map((zone) => zone.name))].filter((one) => one !== EXCLUDED);
    return name === EXCLUDED ? EXCLUDED_COLOUR : COLOURS[names.indexOf(name) % COLOURS.length];
  }

  draw(context) {
    const { viewer, dragged } = this;
    for (const zone of this.zones) {
      const { points } = zone.id === dragged?.id ? dragged : zone;
      const colour = this.colourOf(zone.name);
      const tint = zone.name === EXCLUDED ? "#0008" : `${colour}30`;
      drawPolygon(viewer, context, points, colour, tint, zone.id === this.selected ? 3 : 2);
      viewer.label(context, zone.name === EXCLUDED ? "Excluded" : zone.name, middleOf(boundsOf(points)), colour);
    }
    const colour = this.excluding ? EXCLUDED_COLOUR : "#fff";
    if (dragged && !dragged.id) drawPolygon(viewer, context, dragged.points, colour, "#fff3");
    this.sketch.draw(context, colour);
  }

  renderTools() {
    const { actions, history, excluding } = this;
    fill(
      this.tools,
      button(actions.zone, { "aria-pressed": !excluding }, "Zone"),
      button(actions.exclusion, { "aria-pressed": excluding }, "Exclusion"),
      h(".grow"),
      history.buttons(),
    );
    const start = excluding
      ? "an area in which birds should not be counted, such as the next pen or a clock"
      : "a feeder, a perch or a cage";
    const rest = ` of ${start}, or drag a rectangle. Drag a corner to move it.`;
    const hint = this.sketch.corners.length ? Sketch.HINT : ["Click the corners", rest];
    fill(this.hint, h("span", h("strong", hint[0]), hint[1]));
  }

  renderPanel() {
    const { cameras, camera, zones } = this;
    const options = (shown) => shown.map((one) => h("option", { selected: one === camera, value: one.name }, one.name));
    const choose = ({ target }) => this.open(cameras[target.selectedIndex]);
    const copy = ({ target }) => this.copyFrom(target.value);
    const others = cameras.filter((one) => one !== camera);
    fill(
      this.panel,
      h("h2", "Zones and exclusions"),
      others.length > 0 && h("label.row", "Camera", h("select.grow", { onchange: choose }, options(cameras))),
      h("p.soft", "An analysis shows how much the birds use each zone. Shapes with the same name are one zone."),
      h(
        "div",
        zones.map((zone) => this.row(zone)),
      ),
      !zones.length && h(".card.soft", "Nothing is drawn on this frame yet."),
      !zones.length &&
        others.length > 0 &&
        h("select", { "aria-label": "Copy", onchange: copy }, h("option", "Copy the zones of…"), options(others)),
      zones.length > 0 && camera.exists && h(".stack", h("h3", "Using them"), this.usage()),
    );
  }

  row(zone) {
    const named = (input) => ({ ...zone, name: input.value.trim() || zone.name });
    const name = h("input.grow", {
      value: zone.name,
      maxlength: 100,
      "aria-label": "Name of the zone",
      // Each letter is saved, and the whole name is one step to undo.
      oninput: ({ target }) => this.save(zone.id, named(target)),
      onchange: ({ target }) => this.rename(zone, named(target)),
      onkeydown: ({ key, target }) => key === "Enter" && target.blur(),
      onfocus: () => this.select(zone.id),
    });
    return h(
      ".zone.row",
      { "data-id": zone.id, "aria-current": zone.id === this.selected },
      h("span.swatch", { style: { background: this.colourOf(zone.name) } }),
      zone.name === EXCLUDED ? h("span.grow", { onclick: () => this.select(zone.id) }, "Excluded") : name,
      h("button.quiet", { onclick: () => this.change(zone.id, null) }, "Delete"),
    );
  }

  /** The rows are kept, since the click or the Tab that ends the typing is on its way to one of them. */
  rename(zone, renamed) {
    const before = { ...zone };
    Object.assign(zone, renamed);
    this.history.record(
      () => this.apply(zone.id, renamed),
      () => this.apply(zone.id, before),
    );
    this.panel
      .querySelectorAll(".swatch")
      .forEach((swatch, row) => (swatch.style.background = this.colourOf(this.zones[row].name)));
    this.viewer.redraw();
  }

  usage() {
    const folder = quoted(this.page.study.folder);
    const zones = quoted(this.camera.path);
    if (this.cameras.length > 1) {
      const sheet = "Put this path in the column “zones” of your sheet of recordings, in the rows of this camera.";
      return [
        h("p", sheet),
        copyable(this.camera.path),
        h("p.soft", "If all cameras show the same view, pass it as --zones instead."),
      ];
    }
    if (this.source === "analysis") {
      const command = `mmhen analyze ${folder} --zones ${zones} --out ${folder} --overwrite`;
      return [h("p", "This command measures the use of these zones. It does not run the model again."), copyable(command)];
    }
    return [h("p", "Add this to mmhen analyze or mmhen temperature:"), copyable(`--zones ${zones}`)];
  }
}
