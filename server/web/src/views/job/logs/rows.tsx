// Draws a block of rows, with their colours and what a search has found.

import { Fragment, memo, type ReactNode } from "react";

import { patternOf } from "./search";
import { classOf, PLAIN } from "./styles";
import type { Block, Row } from "./terminal";

function styled({ text, styles }: Row, from: number, to: number): ReactNode[] {
  const pieces: ReactNode[] = [];
  for (let start = from, end = from; start < to; start = end) {
    const style = styles[start] ?? PLAIN;
    while (end < to && styles[end] === style) end++;
    if (end === start) end = to;
    const piece = text.slice(start, end);
    pieces.push(
      style === PLAIN ? (
        piece
      ) : (
        <span key={start} className={classOf(style)}>
          {piece}
        </span>
      ),
    );
  }
  return pieces;
}

const MOST_MARKS_PER_ROW = 100;

function marked(row: Row, pattern?: RegExp): ReactNode[] {
  const pieces: ReactNode[] = [];
  let done = 0;
  for (const { 0: words, index } of pattern ? row.text.matchAll(pattern) : []) {
    pieces.push(styled(row, done, index), <mark key={index}>{words}</mark>);
    done = index + words.length;
    if (pieces.length >= 2 * MOST_MARKS_PER_ROW) break;
  }
  return [...pieces, styled(row, done, row.text.length), "\n"];
}

interface RowsProps {
  block: Block;
  /** Of the block, which changes in place. */
  version: number;
  words: string;
  foundRow?: number;
}

export const Rows = memo(function Rows({ block, words, foundRow }: RowsProps): JSX.Element {
  const pattern = words ? patternOf(words) : undefined;
  return (
    <div data-first={block.first}>
      {block.rows.map((row, place) =>
        block.first + place === foundRow ? (
          <div key={place} className="log-found">
            {marked(row, pattern)}
          </div>
        ) : (
          <Fragment key={place}>{marked(row, pattern)}</Fragment>
        ),
      )}
    </div>
  );
});
