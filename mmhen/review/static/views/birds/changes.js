// What each action of the person's does to a frame's marks.

import { boundsOf, distance, middleOf } from "../../shapes.js";
import { areaOf, geometryOf } from "./frame.js";

const SAME_BIRD_IOU = 0.5;

const rounded = (points) => points.map((point) => point.map((value) => Math.round(value * 10) / 10));

function mark(action, fields) {
  return { id: crypto.randomUUID(), action, points: [], outline: [], is_bird: true, ...fields };
}

/** A click, a box or a polygon. A box or a polygon replaces an earlier mark of the same bird. */
export function marking(frame, points, isBird, hasModel) {
  const action = hasModel && isBird ? "added" : (["click", "box"][points.length - 1] ?? "outline");
  const replaced = isBird && points.length > 1 && markWithin(frame, boundsOf(points));
  return { put: [mark(action, { points: rounded(points), is_bird: isBird })], drop: replaced ? [replaced.id] : [] };
}

/** The marked bird that fills a box, or that was clicked near its middle. */
function markWithin(frame, box) {
  const middle = middleOf(box);
  const isCentral = (point) =>
    point.every((value, axis) => Math.abs(value - middle[axis]) < 0.35 * (box[axis + 2] - box[axis]));
  const placeOf = (mark) => (mark.points.length === 1 ? mark.points[0] : middleOf(geometryOf(mark).bounds));
  const isSame = (mark) =>
    (mark.points.length === 1 && isCentral(mark.points[0])) || iou(box, geometryOf(mark).bounds) > SAME_BIRD_IOU;
  const candidates = frame.marks.filter((mark) => mark.is_bird && isSame(mark));
  return candidates.sort((one, other) => distance(placeOf(one), middle) - distance(placeOf(other), middle))[0];
}

function iou(one, other) {
  const shared = areaOf(one.map((value, side) => (side < 2 ? Math.max : Math.min)(value, other[side])));
  return shared / (areaOf(one) + areaOf(other) - shared);
}

/** A click on a model's bird, or on a mark. */
export function removing(frame, item, point) {
  if (!item.action || item.action === "accepted") {
    const removed = mark("removed", { points: rounded([point]), outline: item.outline, is_bird: false });
    return { put: [removed], drop: item.action ? [item.id] : [] };
  }
  const returns = item.action === "removed" && frame.checked && item.outline.length;
  return { put: returns ? [mark("accepted", { outline: item.outline })] : [], drop: [item.id] };
}

/** Checking copies the birds that the person sees into the marks, so that no later model changes them. */
export function checking(frame) {
  if (!frame.checked) return { put: frame.standing.map(({ outline }) => mark("accepted", { outline })), checked: true };
  return { drop: frame.marks.filter(({ action }) => action === "accepted").map(({ id }) => id), checked: false };
}
