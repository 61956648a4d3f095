// Plays a short loop that the server has sent as one picture, with its frames one below the other.

import { send } from "./api.js";

/** Resolves to {bitmap, frames, fps, width, height}. A still picture is a loop of one frame. */
export async function fetchPicture(url, signal) {
  const response = await send(url, undefined, signal);
  const bitmap = await createImageBitmap(await response.blob());
  const frames = Number(response.headers.get("X-Frames"));
  const fps = Number(response.headers.get("X-Fps"));
  return { bitmap, frames, fps, width: bitmap.width, height: bitmap.height / frames };
}

export class Loop {
  /** A canvas of the size of one frame. Size it with CSS, or give it to `Viewer.show`. */
  element = document.createElement("canvas");
  picture = null;
  index = 0;
  playing = true;
  #timer = 0;
  #loading = null;

  /** `ondraw(context, index)` is called after each frame is drawn. */
  constructor(ondraw = () => {}) {
    this.ondraw = ondraw;
    this.element.className = "loop";
  }

  /** `source` is an address, or what `fetchPicture` gave. Resolves to false if a later call overtook it. */
  async load(source) {
    const loading = (this.#loading = typeof source === "string" ? fetchPicture(source) : source);
    const picture = await loading;
    if (loading !== this.#loading) return false;
    this.picture = picture;
    this.element.width = picture.width;
    this.element.height = picture.height;
    this.#draw(0);
    if (this.playing) this.play();
    return true;
  }

  play() {
    this.pause();
    this.playing = true;
    if (this.picture?.frames > 1) this.#timer = setInterval(() => this.#draw(this.index + 1), 1000 / this.picture.fps);
  }

  /** Call it too when the loop is no longer shown. */
  pause() {
    clearInterval(this.#timer);
    this.playing = false;
  }

  /** Pause at a frame. */
  seek(index) {
    this.pause();
    if (this.picture) this.#draw(index);
  }

  #draw(index) {
    const { bitmap, frames, width, height } = this.picture;
    const context = this.element.getContext("2d");
    this.index = (index + frames) % frames;
    context.drawImage(bitmap, 0, this.index * height, width, height, 0, 0, width, height);
    this.ondraw(context, this.index);
  }
}
