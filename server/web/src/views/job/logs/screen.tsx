// The box with the output. It follows the end, and stands still once the reader has left that.

import { useLayoutEffect, useRef, useState } from "react";

import { number } from "../../../format";
import { Rows } from "./rows";
import type { Found } from "./search";
import type { Block } from "./terminal";

const BLOCKS_PER_PAGE = 50;
const FOUND = ".log-found mark";

const endOf = (block?: Block): number => (block ? block.first + block.rows.length : 0);

const isAtEnd = ({ scrollTop, clientHeight, scrollHeight }: HTMLElement): boolean =>
  scrollTop + clientHeight >= scrollHeight - 4;

/** Adding below moves nothing, so a page that is held grows for a while. */
function withLater(held: Block[], blocks: Block[]): Block[] {
  const next = blocks.findIndex(({ first }) => first === endOf(held.at(-1)));
  return next < 0 ? held : [...held, ...blocks.slice(next)].slice(0, 2 * BLOCKS_PER_PAGE);
}

function pageAround(row: number, blocks: Block[]): Block[] {
  const place = blocks.findIndex((block) => endOf(block) > row);
  return blocks.slice(Math.max(place - BLOCKS_PER_PAGE, 0), place + 1);
}

export function Screen(props: { blocks: Block[]; words: string; found?: Found }): JSX.Element {
  const { blocks, words, found } = props;
  const box = useRef<HTMLDivElement>(null);
  const drawn = useRef<Block[]>([]);
  // Absent while the end is followed. It keeps its blocks even after the terminal has let them go.
  const [held, setHeld] = useState<Block[]>();
  const [visited, setVisited] = useState<Found>();
  // Selects what to scroll to once the page is drawn.
  const goal = useRef<string>();

  if (found !== visited) {
    setVisited(found);
    if (found) {
      setHeld(pageAround(found.row, blocks));
      goal.current = FOUND;
    }
  }
  // Output may come between a scroll and its event.
  const hasJustLeft = !goal.current && box.current && !isAtEnd(box.current);
  const page = held ?? (hasJustLeft ? drawn.current : undefined);
  const shown = page ? withLater(page, blocks) : blocks.slice(-BLOCKS_PER_PAGE);
  const earlier = blocks.filter(({ first }) => first < (shown[0]?.first ?? 0));
  const later = blocks.filter(({ first }) => first >= endOf(shown.at(-1)));

  useLayoutEffect(() => {
    drawn.current = shown;
    const element = box.current;
    if (!element) return;
    const mark = goal.current && element.querySelector<HTMLElement>(goal.current);
    if (!page) element.scrollTop = element.scrollHeight;
    else if (mark) element.scrollTop = mark.offsetTop - element.clientHeight / 2;
    if (mark && goal.current === FOUND) mark.scrollIntoView({ block: "nearest" });
    goal.current = undefined;
  });

  const turnTo = (block?: Block): void => {
    goal.current = `[data-first="${block?.first}"]`;
    setHeld(block && pageAround(block.first, blocks));
    box.current?.focus({ preventScroll: true });
  };
  const onScroll = (): void => {
    if (box.current && isAtEnd(box.current) && later.length === 0) setHeld(undefined);
    else setHeld(shown);
  };
  const lines = (some: Block[]): string => number(endOf(some.at(-1)) - (some[0]?.first ?? 0));

  return (
    <>
      <div
        ref={box}
        className="log"
        role="log"
        aria-label="Output"
        aria-live="off"
        tabIndex={0}
        onScroll={onScroll}
      >
        {shown.map((block) => (
          <Rows
            key={block.first}
            {...{ block, words }}
            version={block.version}
            foundRow={
              found && found.row >= block.first && found.row < endOf(block) ? found.row : undefined
            }
          />
        ))}
      </div>
      <div className="buttons log-steps">
        {earlier.length > 0 && (
          <button onClick={() => turnTo(shown[0])}>Earlier lines ({lines(earlier)})</button>
        )}
        {later.length > 0 && (
          <button onClick={() => turnTo(later[0])}>Later lines ({lines(later)})</button>
        )}
        {page && <button onClick={() => turnTo()}>Go to the end</button>}
      </div>
    </>
  );
}
