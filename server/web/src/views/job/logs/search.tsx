// Finds text in all the rows that the page holds, drawn or not.

import { useState } from "react";

import { number } from "../../../format";
import { submitting } from "../../../parts/small";
import { navigate, useFields } from "../../../router";
import type { Block } from "./terminal";

/** Any case will do. */
export const patternOf = (words: string): RegExp =>
  new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");

const searched = new WeakMap<Block, { words: string; version: number; rows: number[] }>();

function rowsWith(words: string, block: Block): number[] {
  const known = searched.get(block);
  if (known?.words === words && known.version === block.version) return known.rows;
  const pattern = patternOf(words);
  const rows = block.rows.flatMap(({ text }, place) =>
    text.search(pattern) < 0 ? [] : [block.first + place],
  );
  searched.set(block, { words, version: block.version, rows });
  return rows;
}

/** A new object for each step, so that a step to the same row shows it again. */
export interface Found {
  row: number;
}

export interface Search {
  words: string;
  rows: number[];
  found?: Found;
  step: (by: 1 | -1) => void;
}

export function useSearch(blocks: Block[]): Search {
  const [{ find: words = "" }] = useFields();
  const [last, setLast] = useState<Found & { words: string }>();
  const rows = words ? blocks.flatMap((block) => rowsWith(words, block)) : [];
  const first = rows[0];
  if (last?.words !== words && first !== undefined) setLast({ words, row: first });
  if (last && last.words !== words && first === undefined) setLast(undefined);
  const found = last?.words === words ? last : undefined;
  const step = (by: 1 | -1): void => {
    const row = rows.at((rows.indexOf(found?.row ?? -1) + by) % rows.length);
    if (row !== undefined) setLast({ words, row });
  };
  return { words, rows, found, step };
}

export function SearchBox({ words, rows, found, step }: Search): JSX.Element {
  const [, hrefOf] = useFields();
  const place = rows.indexOf(found?.row ?? -1) + 1;
  const tally = `${place > 0 ? `${number(place)} of ` : ""}${number(rows.length)}`;
  return (
    <form className="log-search" onSubmit={submitting(() => step(1))}>
      <input
        type="search"
        aria-label="Search the log"
        placeholder="Search"
        value={words}
        onChange={({ target }) => navigate(hrefOf({ find: target.value }), { replace: true })}
      />
      {rows.length > 0 && (
        <>
          <button type="button" aria-label="Previous match" onClick={() => step(-1)}>
            ↑
          </button>
          <button aria-label="Next match">↓</button>
        </>
      )}
      <span className="quiet" role="status">
        {words && (rows.length === 0 ? "No match" : `${tally} line${rows.length > 1 ? "s" : ""}`)}
      </span>
    </form>
  );
}
