// The bouts of the analysis, in order of time. A key renames one, and the analysis is then redone.

import { h } from "../../dom.js";
import { button } from "../../keys.js";
import { Grid } from "./grid.js";

const PAGE = 12;

export class BoutGrid extends Grid {
  title = "Check bouts";
  hint = [h("strong", "Select a wrong bout, and press the key of the right behaviour."), " The whole bout is renamed, and the analysis is updated. For a long bout, three moments are shown."];
  total = 0;

  constructor(view) {
    super(view);
    const { classes, recordings } = view.state;
    this.allowed = classes;
    this.query = { recording: recordings[0], behaviour: "", from_s: 0, skip: 0 };
    this.next = { key: ["n", "PageDown"], label: "Later bouts", run: () => this.step(PAGE) };
    this.previous = { key: ["p", "PageUp"], label: "Earlier bouts", run: () => this.step(-PAGE) };
    this.keys = [...this.moves, this.next, this.previous];
    const change = (name, read) => ({ target }) => {
      target.blur();
      return this.load({ [name]: read(target.value), skip: 0 });
    };
    const options = (names) => names.map((name) => h("option", { value: name }, name));
    this.filters = [
      recordings.length > 1 && h("select", { "aria-label": "Recording", onchange: change("recording", String) }, options(recordings)),
      h("select", { "aria-label": "Behaviour", onchange: change("behaviour", String) }, h("option", { value: "" }, "Every behaviour"), options(classes)),
      h("input.seconds", { type: "number", min: 0, placeholder: "From second", "aria-label": "From second", onchange: change("from_s", Number) }),
    ];
  }

  tools() {
    const { skip } = this.query;
    return [this.filters, button(this.previous, { disabled: !skip }, "Earlier"), button(this.next, { disabled: skip + PAGE >= this.total }, "Later")];
  }

  show() {
    return this.items.length ? this.play() : this.load({});
  }

  hide() {
    this.pause();
  }

  step(step) {
    const skip = this.query.skip + step;
    if (skip >= 0 && skip < this.total) return this.load({ skip });
  }

  async load(changes) {
    const query = (this.query = { ...this.query, ...changes });
    this.showMessage(h(".spinner"));
    const { bouts, total } = await this.page.get("bouts", query);
    if (query !== this.query) return;
    this.total = total;
    const item = ({ behaviour, ...rest }) => ({ ...rest, title: behaviour, caption: `Track ${rest.track_id}, ${rest.bout[0].toFixed(1)} to ${rest.bout[1].toFixed(1)} s` });
    if (bouts.length) this.showItems(bouts.map(item));
    else this.showMessage("There are no such bouts.");
    this.view.renderTools();
  }

  name(behaviour) {
    if (!this.items.length) return;
    const save = ({ place, bout, behaviour }) => this.view.update(this.page.save("rename", { place, bout, behaviour }));
    const saved = this.rename(behaviour, save);
    this.select(this.index + 1);
    return saved;
  }
}
