// Puts a pipeline's boxes in columns, each to the right of its parents, and routes the links.

import type { Pipeline, PipelineLink } from "../../api/ties";
import { sum } from "../../format";

export const BOX = { width: 184, height: 66 };
const GAP = { x: 52, y: 12 };

/** Room in a column: for a box, or for the links of one kind that pass from one parent. */
interface Slot {
  /** The box's place in the pipeline. */
  box?: number;
  before: Slot[];
  x: number;
  /** Of its middle. */
  y: number;
}

export interface Layout {
  width: number;
  height: number;
  /** From left to right, and then downwards. */
  boxes: { box: number; left: number; top: number }[];
  paths: { kind: string; d: string; hasArrow: boolean }[];
}

// Tasks of one array may both precede and follow a job, so boxes can form a circle.
function columnsOf({ boxes, links }: Pipeline): number[] {
  const parents = boxes.map((): number[] => []);
  for (const { parent, child } of links) parents[child]?.push(parent);
  const columns: number[] = [];
  const columnOf = (box: number): number => {
    if (columns[box] === undefined) {
      columns[box] = -1;
      columns[box] = Math.max(-1, ...(parents[box] ?? []).map(columnOf)) + 1;
    }
    return columns[box];
  };
  return boxes.map((_, box) => columnOf(box));
}

const heightOf = (slot: Slot): number => (slot.box === undefined ? 0 : BOX.height) + GAP.y;

/** Each goes as near to the middle of those before it as the others allow. */
function stack(column: Slot[]): void {
  const wanted = (slot: Slot): number =>
    slot.before.length > 0 ? sum(slot.before.map(({ y }) => y)) / slot.before.length : 0;
  const wishes = new Map(column.map((slot) => [slot, wanted(slot)]));
  const wishOf = (slot: Slot): number => wishes.get(slot) ?? 0;
  column.sort((a, b) => wishOf(a) - wishOf(b));
  let bottom = -Infinity;
  for (const slot of column) {
    slot.y = Math.max(wishOf(slot), bottom + heightOf(slot) / 2);
    bottom = slot.y + heightOf(slot) / 2;
  }
  const drift = sum(column.map((slot) => slot.y - wishOf(slot))) / column.length;
  for (const slot of column) slot.y -= drift;
}

function curve(from: Slot, to: Slot): string {
  const [start, bend] = [from.x + BOX.width, GAP.x / 2];
  const onwards = to.box === undefined ? `h${BOX.width}` : "";
  return `M${start},${from.y}C${start + bend},${from.y} ${to.x - bend},${to.y} ${to.x - 6},${to.y}h6${onwards}`;
}

export function layOut(pipeline: Pipeline): Layout {
  const columnOf = columnsOf(pipeline);
  const columns: Slot[][] = [];
  const slots = new Map<string, Slot>();
  const slotFor = (key: string, column: number, box?: number): Slot => {
    const known = slots.get(key);
    if (known) return known;
    const slot = { box, before: [], x: column * (BOX.width + GAP.x), y: 0 };
    (columns[column] ??= []).push(slot);
    slots.set(key, slot);
    return slot;
  };
  const slotOfBox = (box: number): Slot => slotFor(String(box), columnOf[box] ?? 0, box);
  // By age, so that the picture is the same from whichever box it is seen.
  const byAge = [...pipeline.boxes.entries()].sort(([, a], [, b]) => (a.id < b.id ? -1 : 1));
  for (const [box] of byAge) slotOfBox(box);

  const hops: { kind: string; from: Slot; to: Slot }[] = [];
  const route = ({ parent, child, kind }: PipelineLink): void => {
    let to = slotOfBox(child);
    for (let column = (columnOf[child] ?? 0) - 1; ; column--) {
      const isLast = column <= (columnOf[parent] ?? 0);
      const from = isLast ? slotOfBox(parent) : slotFor(`${parent} ${kind} ${column}`, column);
      to.before.push(from);
      hops.push({ kind, from, to });
      if (isLast || from.before.length > 0) return;
      to = from;
    }
  };
  pipeline.links.forEach(route);
  columns.forEach(stack);

  const all = columns.flat();
  const top = all.reduce((least, slot) => Math.min(least, slot.y - heightOf(slot) / 2), Infinity);
  for (const slot of all) slot.y -= top;
  return {
    width: columns.length * (BOX.width + GAP.x) - GAP.x,
    height: all.reduce((most, slot) => Math.max(most, slot.y + heightOf(slot) / 2), 0),
    boxes: all.flatMap(({ box, x, y }) =>
      box === undefined ? [] : { box, left: x, top: y - BOX.height / 2 },
    ),
    paths: hops.map(({ kind, from, to }) => ({
      kind,
      d: curve(from, to),
      hasArrow: to.box !== undefined,
    })),
  };
}
