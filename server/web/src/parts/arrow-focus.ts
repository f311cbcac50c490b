// Makes many links one stop for Tab.

import { type FocusEvent, type KeyboardEvent, useLayoutEffect, useRef } from "react";

const linksIn = (holder: Element | null): HTMLElement[] => [
  ...(holder?.querySelectorAll("a") ?? []),
];

function makeTheStop(links: HTMLElement[], stop: unknown): void {
  for (const link of links) link.tabIndex = link === stop ? 0 : -1;
}

function stepFor({ key, target }: KeyboardEvent): number | undefined {
  const { parentElement } = target as Element;
  const columns = getComputedStyle(parentElement ?? document.body).gridTemplateColumns.split(" ");
  const row = columns.length;
  const far = Infinity;
  return { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row, Home: -far, End: far }[key];
}

/** Props for the links' holder. Arrow keys move among them, and by rows if they are in a grid. */
export function useArrowFocus() {
  const ref = useRef<HTMLDivElement>(null);
  const stop = useRef<Element>();
  useLayoutEffect(() => {
    const links = linksIn(ref.current);
    const last = links.find((link) => link === stop.current);
    makeTheStop(links, last ?? links.find((link) => link.ariaCurrent) ?? links[0]);
  });
  const onFocus = ({ target }: FocusEvent): void => {
    if (!target.matches("a")) return;
    stop.current = target;
    makeTheStop(linksIn(ref.current), target);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const step = stepFor(event);
    if (step === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    const links = linksIn(ref.current);
    const place = links.indexOf(event.target as HTMLElement) + step;
    links[Math.min(Math.max(place, 0), links.length - 1)]?.focus();
  };
  return { ref, onFocus, onKeyDown };
}
