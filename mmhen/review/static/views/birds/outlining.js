// Asks for outlines, one at a time: a browser has few connections, and saving must always find one.

import { lacksOutline } from "./frame.js";

export class Outlining {
  /** "starting", "preparing", "ready" or "failed". */
  state = "starting";
  problem = null;
  #frame = null;
  #prepared = null;
  #waiting = new Set();
  #tried = new Set();
  #busy = false;

  /** `onoutline(mark, birdPx)` gets each mark that was answered. */
  constructor(page, onchange, onoutline) {
    Object.assign(this, { page, onchange, onoutline });
  }

  /** Make the frame that is shown ready. */
  show(frame) {
    this.#frame = frame;
    this.notice(frame);
  }

  /** Outline a frame's marks that have no outline, also after the person has gone on to another. */
  notice(frame) {
    this.#waiting.add(frame);
    this.#work();
  }

  retry() {
    this.#set("starting");
    this.#work();
  }

  #set(state) {
    this.state = state;
    this.onchange();
  }

  #nextMark() {
    for (const frame of this.#waiting) {
      const isDue = (mark) => lacksOutline(mark) && frame.isSaved(mark) && !this.#tried.has(mark.id);
      const mark = frame.marks.find(isDue);
      if (mark) return { frame, id: mark.id };
      this.#waiting.delete(frame);
    }
    return null;
  }

  async #work() {
    if (this.#busy || this.state === "failed") return;
    this.#busy = true;
    try {
      while (await this.#step());
    } catch (error) {
      // The banner tells of a lost server, and a full disk. The next change starts the work again.
      this.problem = error.message;
      if (!error.offline) this.#set("failed");
    } finally {
      this.#busy = false;
    }
  }

  /** Resolves to false when there is nothing more to do. */
  async #step() {
    const frame = this.#frame;
    const job = this.#nextMark();
    if (frame && frame !== this.#prepared && (!job || job.frame === frame)) {
      if (this.state !== "starting") this.#set("preparing");
      await this.page.post(frame.route("prepare"));
      this.#prepared = frame;
      this.#set("ready");
      return true;
    }
    if (!job) return false;
    const answer = await this.page.post(job.frame.route("outline"), job.id);
    const mark = answer.marks.find(({ id }) => id === job.id);
    if (mark && lacksOutline(mark)) this.#tried.add(job.id);
    job.frame.adopt(answer);
    if (this.state !== "ready") this.#set("ready");
    if (mark) this.onoutline(mark, answer.bird_px);
    return true;
  }
}
