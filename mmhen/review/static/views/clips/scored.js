// Bouts that were scored in BORIS. It says when and what, and a click says who.

import { fill, h } from "../../dom.js";
import { button } from "../../keys.js";
import { Loop } from "../../loop.js";
import { say } from "../../messages.js";
import { contains, cornersOf, distance, middleOf, pathOf } from "../../shapes.js";
import { Viewer } from "../../viewer.js";

export class ScoredBouts {
  title = "Scored bouts";
  hint = [h("strong", "Click the bird that shows this behaviour."), " If you cannot find the bird, press N. Bouts with only one bird in view need no click."];
  scene = null;

  constructor(view) {
    this.view = view;
    this.page = view.page;
    this.viewer = new Viewer({ draw: (context) => this.draw(context), click: (point) => this.click(point) });
    this.loop = new Loop(() => this.viewer.redraw());
    this.question = h(".bar");
    this.element = h(".stage", this.question, this.viewer.element);
    this.skip = { key: ["n", "PageDown"], label: "Skip this bout", run: () => this.answer("pass", this.scene?.bout) };
    const pause = { key: "Space", label: "Pause or play", run: () => (this.loop.playing ? this.loop.pause() : this.loop.play()) };
    this.keys = [this.skip, pause, ...this.viewer.keys];
  }

  tools() {
    return button(this.skip, {}, "Pass");
  }

  show() {
    this.loop.play();
    return this.scene ? null : this.next();
  }

  hide() {
    this.loop.pause();
  }

  async next() {
    const [scene] = await Promise.all([this.page.get("scored"), this.view.refresh()]);
    await this.present(scene);
  }

  async present(scene) {
    this.scene = null;
    if (!scene.bout) {
      this.viewer.clear();
      return fill(this.question, h("strong", "There are no more scored bouts to click."));
    }
    const [recording, start, end, behaviour, subject] = scene.bout;
    if (!(await this.loop.load(this.page.url("scene", scene.loop)))) return;
    fill(this.question, h("strong", `Which bird shows “${behaviour}”?`), h("span.soft", `${subject ? `${subject}, ` : ""}${recording}, ${start.toFixed(1)} to ${end.toFixed(1)} s`));
    this.scene = scene;
    this.viewer.show(this.loop.element, scene.size);
  }

  birds() {
    const { ids, boxes } = this.scene?.frames[this.loop.index] ?? { ids: [] };
    return ids.map((id, row) => ({ id, box: boxes[row], corners: cornersOf(boxes[row]) }));
  }

  draw(context) {
    for (const { corners } of this.birds()) this.viewer.stroke(context, pathOf(corners), "#ffe13c", 1);
  }

  click(point) {
    const { scene } = this;
    if (!scene) return;
    const under = this.birds().filter(({ corners }) => contains(corners, point));
    const [bird] = under.sort((one, other) => distance(middleOf(one.box), point) - distance(middleOf(other.box), point));
    if (!bird) return say("Click inside a bird's box. If the bird has no box, press N.");
    const undo = async () => {
      await this.page.save("who", { bout: scene.bout, track_id: null });
      await Promise.all([this.present(scene), this.view.refresh()]);
    };
    return this.view.history.perform(() => this.answer("who", { bout: scene.bout, track_id: bird.id }), undo);
  }

  async answer(path, body) {
    if (!body) return;
    this.scene = null;
    fill(this.question, h(".spinner"), "Finding the next bout.");
    await this.page.save(path, body);
    await this.next();
  }
}
