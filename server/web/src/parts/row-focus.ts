// Tab passes through one row of a long table, and the arrow keys choose which.

import { type FocusEvent, type KeyboardEvent, type RefObject, useEffect, useRef } from "react";

const CONTROLS = "a[href], button:enabled, input:enabled, select:enabled, summary";
const MOST_TABBED_ROWS = 10;

const controlsIn = (element: Element): HTMLElement[] => [
  ...element.querySelectorAll<HTMLElement>(CONTROLS),
];

const rowsIn = (frame: Element): Element[] =>
  [...frame.querySelectorAll("tbody > tr")].filter((row) => row.querySelector(CONTROLS));

function setTabStops(frame: HTMLElement, chosen?: Element): void {
  const rows = rowsIn(frame);
  const isLong = rows.length > MOST_TABBED_ROWS;
  const current = chosen?.isConnected ? chosen : rows[0];
  for (const row of rows) {
    for (const control of controlsIn(row)) control.tabIndex = isLong && row !== current ? -1 : 0;
  }
  frame.toggleAttribute("data-long", isLong);
  // With nothing in it to focus, the keyboard could not scroll a wide table.
  if (rows.length === 0) frame.tabIndex = 0;
  else frame.removeAttribute("tabindex");
}

function moveBetweenRows(event: KeyboardEvent<HTMLElement>): void {
  const target = event.target as HTMLElement;
  const hasModifier = event.altKey || event.ctrlKey || event.metaKey;
  if (hasModifier || target.matches("select, input:not([type=checkbox])")) return;
  const rows = rowsIn(event.currentTarget);
  const from = rows.findIndex((row) => row.contains(target));
  const steps = { ArrowUp: from - 1, ArrowDown: from + 1, Home: 0, End: rows.length - 1 };
  const row = rows[(steps as Record<string, number>)[event.key] ?? -1];
  if (from < 0 || !row) return;
  event.preventDefault();
  const cell = target.closest("td");
  const inColumn = controlsIn(row.children[cell?.cellIndex ?? 0] ?? row);
  const place = cell ? controlsIn(cell).indexOf(target) : 0;
  (inColumn[place] ?? inColumn.at(-1) ?? controlsIn(row)[0])?.focus();
}

interface FrameProps {
  ref: RefObject<HTMLDivElement>;
  onFocus: (event: FocusEvent<HTMLElement>) => void;
  onKeyDown: (event: KeyboardEvent<HTMLElement>) => void;
}

/** Gives the props of the element around the table. */
export function useRowFocus(): FrameProps {
  const ref = useRef<HTMLDivElement>(null);
  const chosen = useRef<Element>();
  useEffect(() => {
    if (ref.current) setTabStops(ref.current, chosen.current);
  });
  const onFocus = ({ target, currentTarget }: FocusEvent<HTMLElement>): void => {
    chosen.current = target.closest("tbody > tr") ?? chosen.current;
    setTabStops(currentTarget, chosen.current);
  };
  return { ref, onFocus, onKeyDown: moveBetweenRows };
}
