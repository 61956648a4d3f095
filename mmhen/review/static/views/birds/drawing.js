// Draws a frame's birds and marks.

import { boundsOf, dot, middleOf, pathOf } from "../../shapes.js";
import { geometryOf, lacksOutline } from "./frame.js";

export const COLOURS = { own: "#2ee6a6", model: "#4db8ff", disputed: "#ffc233", negative: "#ff6b6b" };
const BUTTON_PX = 8;

function colourOf(item) {
  if (!item.action) return item.disputed ? COLOURS.disputed : COLOURS.model;
  if (!item.is_bird) return COLOURS.negative;
  return item.action === "accepted" ? COLOURS.model : COLOURS.own;
}

export function drawFrame(viewer, context, frame, hovered) {
  const [left, top, right, bottom] = viewer.window;
  const shown = [...frame.standing, ...frame.marks].filter((item) => {
    const { bounds } = geometryOf(item);
    return bounds[2] >= left && bounds[0] <= right && bounds[3] >= top && bounds[1] <= bottom;
  });
  // In a crowd, fills and dark edges would hide the birds, and a line of one pixel is far quicker to draw.
  const crowded = shown.length > 80;
  for (const item of shown) {
    const colour = colourOf(item);
    const { path } = geometryOf(item);
    if (crowded && (!item.action || item.action === "accepted")) {
      context.strokeStyle = colour;
      context.lineWidth = viewer.pixel / (devicePixelRatio < 2 ? devicePixelRatio : 1);
      context.stroke(path);
    } else {
      drawShape(viewer, context, item, colour, "26", 2);
    }
  }
  for (const points of frame.exclusions) {
    context.fillStyle = "#0009";
    context.fill(pathOf(points), "evenodd");
    viewer.label(context, "Excluded", middleOf(boundsOf(points)), COLOURS.negative);
  }
  if (hovered) drawShape(viewer, context, hovered, colourOf(hovered), "33", 3);
  for (const item of shown) {
    if (item.is_bird === false) drawCross(viewer, context, geometryOf(item).button);
    else if (item.points?.length === 1) drawClick(viewer, context, item);
  }
}

function drawShape(viewer, context, item, colour, alpha, width) {
  const { path } = geometryOf(item);
  const isDashed = item.is_bird === false || (item.action && lacksOutline(item));
  context.fillStyle = colour + alpha;
  if (!isDashed) context.fill(path, "evenodd");
  context.setLineDash(isDashed ? [5 * viewer.pixel, 5 * viewer.pixel] : []);
  viewer.stroke(context, path, colour, isDashed ? width - 0.5 : width);
  context.setLineDash([]);
}

function drawClick(viewer, context, mark) {
  if (lacksOutline(mark)) viewer.stroke(context, dot(mark.points[0], BUTTON_PX * viewer.pixel), COLOURS.own);
  viewer.stroke(context, dot(mark.points[0], viewer.pixel), "#fff");
}

function drawCross(viewer, context, [x, y]) {
  const arm = 3 * viewer.pixel;
  context.fillStyle = "#d92d20";
  context.fill(dot([x, y], BUTTON_PX * viewer.pixel));
  context.strokeStyle = "#fff";
  context.lineWidth = 1.8 * viewer.pixel;
  context.stroke(new Path2D(`M${x - arm} ${y - arm}l${2 * arm} ${2 * arm}m0 ${-2 * arm}l${-2 * arm} ${2 * arm}`));
}
