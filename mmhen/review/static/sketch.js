// A polygon that is being drawn, corner by corner.

import { say } from "./messages.js";
import { distance, dot, pathOf } from "./shapes.js";

const REACH_PX = 9;

/** Whether two points of the picture are close enough on the screen for a click on one to mean the other. */
export function withinReach(viewer, one, other) {
  return distance(one, other) < REACH_PX * viewer.pixel;
}

export function drawPolygon(viewer, context, points, colour, tint, width = 2) {
  const path = pathOf(points);
  context.fillStyle = tint;
  context.fill(path, "evenodd");
  viewer.stroke(context, path, colour, width);
  const handles = points.reduce((all, point) => dot(point, (width + 1.5) * viewer.pixel, all), new Path2D());
  viewer.stroke(context, handles, colour, 1);
  context.fillStyle = "#fff";
  context.fill(handles);
}

export class Sketch {
  static HINT = [
    "Click the next corner.",
    " To close the shape, click the first corner or press Enter. Esc cancels it.",
  ];
  corners = [];

  /** `onclose(points)` gets the finished polygon. `onchange` is called for each corner. */
  constructor(viewer, onclose, onchange) {
    Object.assign(this, { viewer, onclose, onchange });
    viewer.canvas.addEventListener("dblclick", () => this.corners.length > 2 && this.close());
    viewer.canvas.addEventListener("pointermove", () => this.corners.length && viewer.redraw());
  }

  get keys() {
    const whileDrawing = (run) => (this.corners.length ? run : null);
    return [
      { key: "Enter", label: "Close the shape", run: whileDrawing(() => this.close()) },
      { key: "Backspace", label: "Remove the last corner", run: whileDrawing(() => this.set(this.corners.slice(0, -1))) },
      { key: "Ctrl+z", run: whileDrawing(() => this.set(this.corners.slice(0, -1))) },
      { key: "Escape", label: "Cancel the shape", run: whileDrawing(() => this.set([])) },
    ];
  }

  set(corners) {
    this.corners = corners;
    this.onchange();
    this.viewer.redraw();
  }

  add(point) {
    const isNear = (corner) => corner && withinReach(this.viewer, corner, point);
    if (this.corners.length > 2 && isNear(this.corners[0])) this.close();
    else if (!isNear(this.corners.at(-1))) this.set([...this.corners, point]);
  }

  close() {
    const points = this.corners;
    if (points.length < 3) return say("A shape needs at least three corners.");
    this.set([]);
    this.onclose(points);
  }

  draw(context, colour) {
    const { corners, viewer } = this;
    if (corners.length) drawPolygon(viewer, context, [...corners, viewer.pointer ?? corners.at(-1)], colour, "#fff3");
  }
}
