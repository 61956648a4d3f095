// A picture that can be zoomed and moved, with a drawing on top. Points are [x, y] in the picture's own pixels.

import { h } from "./dom.js";
import { fetchPicture } from "./loop.js";

const MAX_ZOOM = 16;
const ZOOM_STEP = 1.5;
const DRAG_FROM_PX = 5;
/** The frame can be moved this far past its edge, to bring a bird out from under the buttons. */
const MARGIN_PX = 56;
const SMALLEST_COPY_PX = 700;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Viewer {
  /** The size of the picture, in its own pixels. */
  width = 0;
  height = 0;
  /** Where the pointer is on the picture, or null. */
  pointer = null;
  /** The picture at full size, and at a half, a quarter and so on. Scaling a small one is quicker and smoother. */
  #copies = [];
  #scale = 1;
  #offset = [0, 0];
  #fitted = true;
  #gesture = null;
  #byKeys = false;
  #spaceHeld = false;
  #loading = null;
  #queued = false;
  #lightened = false;
  #lightButton;

  /**
   * Every handler is optional.
   * draw(context): draws on top, in the picture's pixels. Multiply widths by `viewer.pixel`.
   * click(point, event), hover(point or null), onview(): after a zoom or a move.
   * drag(point, event): returns {move(point), end(point), cancel()} to take the drag. Otherwise it moves the picture.
   */
  constructor(handlers = {}) {
    this.handlers = handlers;
    this.canvas = h("canvas", { role: "img", "aria-label": "The frame" });
    const zoomIn = { key: ["+", "="], label: "Zoom in", run: () => this.zoom(ZOOM_STEP) };
    const zoomOut = { key: "-", label: "Zoom out", run: () => this.zoom(1 / ZOOM_STEP) };
    const fit = { key: "0", label: "Show the whole frame", run: () => this.fit() };
    const brighten = { key: "l", label: "Lighten a dark frame", run: () => this.#toggleLight() };
    const control = ({ key, label, run }, text) =>
      h("button", { onclick: run, title: `${label} (${key[0].toUpperCase()})` }, text);
    this.#lightButton = control(brighten, "Lighten");
    const controls = h(".zoom", this.#lightButton, control(zoomOut, "−"), control(fit, "Fit"), control(zoomIn, "+"));
    this.element = h(".viewer", this.canvas, controls);
    /** Add these to the view's own keys. */
    this.keys = [
      { key: "Wheel", label: "Zoom at the pointer" },
      zoomIn,
      zoomOut,
      fit,
      brighten,
      { key: ["Right drag", "Space+drag"], label: "Move the frame" },
      { key: Object.keys(ARROWS), label: "Move the frame", run: (event) => this.#pan(ARROWS[event.key]) },
      { key: "Shift+arrows", label: "Move the pointer without a mouse" },
      { key: Object.keys(ARROWS).map((key) => `Shift+${key}`), run: (event) => this.#movePointer(event) },
      { key: "Shift+Enter", label: "Click at the pointer", run: (event) => this.#click(this.pointer, event) },
    ];
    this.#listen();
  }

  /** False while a picture is on its way. */
  get isShowing() {
    return this.#copies.length > 0 && !this.element.classList.contains("loading");
  }

  /** The size of a pixel of the screen, in the picture's pixels. */
  get pixel() {
    return 1 / this.#scale;
  }

  /** The part of the picture that is on the screen: left, top, right and bottom. */
  get window() {
    return [...this.#toPicture([0, 0]), ...this.#toPicture(this.#room)];
  }

  get #room() {
    return [this.element.clientWidth, this.element.clientHeight];
  }

  get #fitScale() {
    return Math.min(this.#room[0] / this.width, this.#room[1] / this.height);
  }

  /** Show the picture at an address, or one from `fetchPicture`. Resolves to false if a later call overtook it. */
  async load(source, size) {
    const loading = (this.#loading = typeof source === "string" ? fetchPicture(source) : source);
    this.element.classList.add("loading");
    this.redraw();
    try {
      const { bitmap } = await loading;
      if (loading === this.#loading) this.show(bitmap, size, halves(bitmap));
    } catch (error) {
      if (loading === this.#loading) this.clear();
      throw error;
    } finally {
      if (loading === this.#loading) this.element.classList.remove("loading");
    }
    return loading === this.#loading;
  }

  /** Show a bitmap or a canvas. Give `size` as {width, height} if it is a scaled copy. */
  show(source, size = source, smaller = []) {
    this.#copies = [source, ...smaller];
    this.width = size.width;
    this.height = size.height;
    this.fit();
  }

  clear() {
    this.#copies = [];
    this.redraw();
  }

  fit() {
    this.#place(this.#fitScale, [0, 0]);
  }

  /** `at` is the place on the screen that stays still. The default is the middle. */
  zoom(factor, at = this.#room.map((side) => side / 2)) {
    const scale = clamp(this.#scale * factor, this.#fitScale, Math.max(MAX_ZOOM, this.#fitScale));
    const point = this.#toPicture(at);
    this.#place(scale, [at[0] - point[0] * scale, at[1] - point[1] * scale]);
  }

  /** Fill the screen with a part of the picture. */
  zoomTo([left, top, right, bottom]) {
    const [width, height] = this.#room;
    const scale = Math.max(Math.min(width / (right - left), height / (bottom - top), MAX_ZOOM), this.#fitScale);
    this.#place(scale, [(width - (left + right) * scale) / 2, (height - (top + bottom) * scale) / 2]);
  }

  /** Put the keyboard's pointer on a point. */
  pointAt(point) {
    this.#setPointer(point, true);
  }

  /** Draw again before the screen is next painted. */
  redraw() {
    if (this.#queued) return;
    this.#queued = true;
    requestAnimationFrame(() => {
      this.#queued = false;
      this.#draw();
    });
  }

  #toggleLight() {
    this.#lightened = !this.#lightened;
    this.#lightButton.setAttribute("aria-pressed", this.#lightened);
    this.redraw();
  }

  #place(scale, offset) {
    if (!this.width || !this.#room[0] || !this.#room[1]) return;
    this.#scale = scale;
    this.#fitted = scale <= this.#fitScale;
    this.#offset = [this.width, this.height].map((side, axis) => {
      const spare = this.#room[axis] - side * scale;
      return spare >= 0 ? spare / 2 : clamp(offset[axis], spare - MARGIN_PX, MARGIN_PX);
    });
    // Tests find the place of a bird on the screen from this.
    this.canvas.dataset.view = JSON.stringify([scale, ...this.#offset]);
    this.handlers.onview?.();
    this.redraw();
  }

  #pan([across, down]) {
    const [width, height] = this.#room;
    this.#place(this.#scale, [this.#offset[0] - (across * width) / 5, this.#offset[1] - (down * height) / 5]);
  }

  #toPicture([x, y]) {
    return [(x - this.#offset[0]) / this.#scale, (y - this.#offset[1]) / this.#scale];
  }

  #inside([x, y]) {
    return [clamp(x, 0, this.width), clamp(y, 0, this.height)];
  }

  #onPicture(point) {
    return point && this.isShowing && point[0] >= 0 && point[1] >= 0 && point[0] < this.width && point[1] < this.height;
  }

  #click(point, event) {
    if (this.#onPicture(point)) this.handlers.click?.(point, event);
  }

  #setPointer(point, byKeys = false) {
    if (byKeys || this.#byKeys) this.redraw();
    this.#byKeys = byKeys;
    this.pointer = this.#onPicture(point) ? point : null;
    this.handlers.hover?.(this.pointer);
  }

  #movePointer(event) {
    const [left, top, right, bottom] = this.window;
    const [x, y] = this.pointer ?? [(left + right) / 2, (top + bottom) / 2];
    const [across, down] = ARROWS[event.key].map((sign) => sign * (event.repeat ? 16 : 8) * this.pixel);
    const point = [clamp(x + across, 0, this.width - 1), clamp(y + down, 0, this.height - 1)];
    if (point[0] < left || point[0] > right || point[1] < top || point[1] > bottom) this.#pan(ARROWS[event.key]);
    this.pointAt(point);
  }

  #listen() {
    const canvas = this.canvas;
    const onScreen = (event) => {
      const { left, top } = canvas.getBoundingClientRect();
      return [event.clientX - left, event.clientY - top];
    };
    const cancel = () => {
      this.#gesture?.drag?.cancel?.();
      this.#gesture = null;
      this.element.classList.remove("moving");
    };
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      const moves = event.button !== 0 || this.#spaceHeld;
      this.#gesture = { from: onScreen(event), offset: this.#offset, moves, begun: false, drag: null };
      if (event.button === 1) event.preventDefault();
    });
    canvas.addEventListener("pointermove", (event) => this.#pointerMoved(onScreen(event), event));
    canvas.addEventListener("pointerup", (event) => {
      const gesture = this.#gesture;
      this.#gesture = null;
      this.element.classList.remove("moving");
      if (gesture?.drag) gesture.drag.end?.(this.#inside(this.#toPicture(onScreen(event))));
      else if (gesture && !gesture.begun && !gesture.moves) this.#click(this.#toPicture(gesture.from), event);
    });
    canvas.addEventListener("pointercancel", cancel);
    canvas.addEventListener("pointerleave", () => this.#setPointer(null));
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    const onWheel = (event) => {
      event.preventDefault();
      // A pinch on a touchpad comes as a wheel with Ctrl, in much smaller steps. Firefox may count lines.
      const steps = event.deltaY * (event.deltaMode ? 33 : 1) * (event.ctrlKey ? 0.01 : 0.002);
      if (!this.#gesture) this.zoom(Math.exp(-clamp(steps, -0.5, 0.5)), onScreen(event));
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
    addEventListener("keydown", (event) => {
      if (event.key === " ") this.#spaceHeld = true;
      if (event.key === "Escape") cancel();
    });
    addEventListener("keyup", (event) => (this.#spaceHeld &&= event.key !== " "));
    addEventListener("blur", () => (this.#spaceHeld = false));
    new ResizeObserver(() => {
      if (this.#fitted) this.fit();
      else this.#place(Math.max(this.#scale, this.#fitScale), this.#offset);
    }).observe(this.element);
  }

  #pointerMoved(at, event) {
    const gesture = this.#gesture;
    if (!gesture) return this.#setPointer(this.#toPicture(at));
    const [across, down] = [at[0] - gesture.from[0], at[1] - gesture.from[1]];
    if (!gesture.begun) {
      if (Math.hypot(across, down) < DRAG_FROM_PX) return;
      gesture.begun = true;
      const from = this.#inside(this.#toPicture(gesture.from));
      gesture.drag = !gesture.moves && this.isShowing && this.handlers.drag?.(from, event);
      this.element.classList.toggle("moving", !gesture.drag);
    }
    if (gesture.drag) gesture.drag.move?.(this.#inside(this.#toPicture(at)));
    else this.#place(this.#scale, [gesture.offset[0] + across, gesture.offset[1] + down]);
  }

  #draw() {
    const ratio = devicePixelRatio;
    const [width, height] = this.#room.map((side) => Math.round(side * ratio));
    if (this.canvas.width !== width) this.canvas.width = width;
    if (this.canvas.height !== height) this.canvas.height = height;
    const context = this.canvas.getContext("2d");
    context.resetTransform();
    context.clearRect(0, 0, width, height);
    if (!this.#copies.length) return;
    const scale = this.#scale * ratio;
    context.setTransform(scale, 0, 0, scale, this.#offset[0] * ratio, this.#offset[1] * ratio);
    const copy = this.#copies.findLast((copy) => copy.width >= this.width * scale) ?? this.#copies[0];
    context.drawImage(copy, 0, 0, this.width, this.height);
    if (this.#lightened) {
      // This makes the shadows three times as light, and white stays white.
      context.globalCompositeOperation = "screen";
      context.drawImage(copy, 0, 0, this.width, this.height);
      context.drawImage(copy, 0, 0, this.width, this.height);
      context.globalCompositeOperation = "source-over";
    }
    context.save();
    context.lineJoin = "round";
    if (this.isShowing) this.handlers.draw?.(context);
    context.restore();
    if (this.#byKeys && this.pointer) this.#drawPointer(context);
  }

  #drawPointer(context) {
    const [x, y] = this.pointer;
    const arm = 12 * this.pixel;
    const cross = new Path2D(`M${x - arm} ${y}h${2 * arm}M${x} ${y - arm}v${2 * arm}`);
    this.stroke(context, cross, "#fff");
  }

  /** Stroke a Path2D with a dark edge, so that it shows on any floor. `width` is in the screen's pixels. */
  stroke(context, path, colour, width = 2) {
    context.strokeStyle = "#000a";
    context.lineWidth = (width + 2) * this.pixel;
    context.stroke(path);
    context.strokeStyle = colour;
    context.lineWidth = width * this.pixel;
    context.stroke(path);
  }

  /** Write a label centred on a point, at the same size at any zoom. */
  label(context, text, [x, y], colour = "#fff") {
    context.save();
    context.translate(x, y);
    context.scale(this.pixel, this.pixel);
    Object.assign(context, { font: "600 13px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    const width = context.measureText(text).width + 14;
    context.fillStyle = "#1d242bd9";
    context.beginPath();
    context.roundRect(-width / 2, -11, width, 22, 6);
    context.fill();
    context.fillStyle = colour;
    context.fillText(text, 0, 1);
    context.restore();
  }
}

function halves(picture) {
  if (Math.max(picture.width, picture.height) < 2 * SMALLEST_COPY_PX) return [];
  const half = new OffscreenCanvas(Math.ceil(picture.width / 2), Math.ceil(picture.height / 2));
  half.getContext("2d").drawImage(picture, 0, 0, half.width, half.height);
  const bitmap = half.transferToImageBitmap();
  return [bitmap, ...halves(bitmap)];
}
