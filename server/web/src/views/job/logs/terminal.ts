// Output as a terminal of unlimited width would show it.

import { PLAIN, restyle } from "./styles";

export interface Row {
  text: string;
  /** One style for each character, or fewer where the rest are plain. */
  styles: string;
}

/** Rows are drawn, and let go of, a block at a time. */
export interface Block {
  /** How many rows came before it. */
  first: number;
  rows: Row[];
  /** Grows with every change. */
  version: number;
  characters: number;
}

export const MOST_ROWS = 50_000;
const MOST_CHARACTERS = 16_000_000;
const ROWS_PER_BLOCK = 100;
const CHARACTERS_PER_BLOCK = 20_000;
// How far a code may move the cursor, as the edges of a screen would have it.
const SCREEN_ROWS = 200;
const SCREEN_COLUMNS = 1000;

/* eslint-disable no-control-regex -- These are what a terminal reads. */
const CONTROL =
  /\x1b\[([0-?]{0,99})[ -/]?([@-~])|\x1b\][^\x07\x1b\n]{0,999}(?:\x07|\x1b\\)|\x1b[ -/]?[0-~]|[\x00-\x08\x0a-\x1f\x7f]/g;
const CUT_CODE = /\x1b(\[[0-?]{0,99}[ -/]?|\][^\x07\x1b\n]{0,999}\x1b?|[ -/])?$/;
/* eslint-enable no-control-regex */

const overwrite = (old: string, at: number, text: string, filler: string): string =>
  at === old.length
    ? old + text
    : old.slice(0, at).padEnd(at, filler) + text + old.slice(at + text.length);

export class Terminal {
  readonly blocks: Block[] = [];
  /** Whether anything has been written. */
  isBlank = true;
  private rowCount = 0;
  private characters = 0;
  private row = 0;
  private column = 0;
  private style = PLAIN;
  /** The start of a code whose end has not come. */
  private cutCode = "";

  get hasDroppedRows(): boolean {
    return (this.blocks[0]?.first ?? 0) > 0;
  }

  write(piece: string): void {
    const whole = this.cutCode + piece;
    this.cutCode = CUT_CODE.exec(whole.slice(-1100))?.[0] ?? "";
    const text = whole.slice(0, whole.length - this.cutCode.length);
    let done = 0;
    for (const { 0: control, 1: parameters, 2: command, index } of text.matchAll(CONTROL)) {
      this.print(text.slice(done, index));
      done = index + control.length;
      if (command) this.obey(command, parameters ?? "");
      else this.move(control);
    }
    this.print(text.slice(done));
    this.isBlank &&= piece === "";
  }

  private move(control: string): void {
    if (control === "\n") {
      // An empty line is a row too, unlike the one that the cursor only waits in.
      this.edit(() => undefined);
      this.row++;
    }
    if (control === "\n" || control === "\r") this.column = 0;
    if (control === "\b") this.column = Math.max(this.column - 1, 0);
  }

  /** Clearing the screen is left out, so that nothing printed is lost to it. */
  private obey(command: string, parameters: string): void {
    const amount = Math.max(parseInt(parameters) || 0, 0);
    const steps = Math.max(amount, 1);
    const top = Math.max(this.rowCount - SCREEN_ROWS, this.blocks[0]?.first ?? 0);
    if (command === "m") this.style = restyle(this.style, parameters);
    if ("AF".includes(command)) this.row = Math.max(this.row - steps, Math.min(top, this.row));
    if ("BE".includes(command)) this.row = Math.min(this.row + steps, this.rowCount);
    if ("EF".includes(command)) this.column = 0;
    if (command === "C") {
      this.column = Math.max(Math.min(this.column + steps, SCREEN_COLUMNS), this.column);
    }
    if (command === "D") this.column = Math.max(this.column - steps, 0);
    if (command === "G") this.column = Math.min(steps - 1, SCREEN_COLUMNS);
    if (command === "K" && this.row < this.rowCount) this.erase(amount);
  }

  /** To the end of the row, to its start, or all of it. */
  private erase(part: number): void {
    this.edit((row) => {
      const kept = part === 0 ? this.column : part === 1 ? Infinity : 0;
      row.text = row.text.slice(0, kept);
      row.styles = row.styles.slice(0, kept);
      if (part === 1) row.text = overwrite(row.text, 0, " ".repeat(this.column + 1), " ");
    });
  }

  private print(text: string): void {
    if (!text) return;
    this.edit((row) => {
      row.text = overwrite(row.text, this.column, text, " ");
      if (this.style !== PLAIN || row.styles.length > this.column) {
        row.styles = overwrite(row.styles, this.column, this.style.repeat(text.length), PLAIN);
      }
    });
    this.column += text.length;
  }

  private edit(change: (row: Row) => void): void {
    while (this.rowCount <= this.row) this.addRow();
    let place = this.blocks.length - 1;
    while ((this.blocks[place]?.first ?? 0) > this.row) place--;
    const block = this.blocks[place];
    const row = block?.rows[this.row - block.first];
    if (!block || !row) return;
    const before = row.text.length;
    change(row);
    block.version++;
    block.characters += row.text.length - before;
    this.characters += row.text.length - before;
  }

  private addRow(): void {
    let last = this.blocks.at(-1);
    if (!last || last.rows.length >= ROWS_PER_BLOCK || last.characters >= CHARACTERS_PER_BLOCK) {
      while (this.isFull()) this.characters -= this.blocks.shift()?.characters ?? 0;
      this.blocks.push((last = { first: this.rowCount, rows: [], version: 0, characters: 0 }));
    }
    last.rows.push({ text: "", styles: "" });
    this.rowCount++;
  }

  private isFull(): boolean {
    const second = this.blocks[1];
    if (!second) return false;
    return this.rowCount - second.first >= MOST_ROWS || this.characters > MOST_CHARACTERS;
  }
}
