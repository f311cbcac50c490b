// What has been read of a run's output, over any number of connections.

import type { LogChunk } from "../../../api/logs";
import { Terminal } from "./terminal";

/** Here a string's characters are bytes. */
export const bytesOf = (binary: string): Uint8Array<ArrayBuffer> => {
  const bytes = new Uint8Array(binary.length);
  for (let place = 0; place < binary.length; place++) bytes[place] = binary.charCodeAt(place);
  return bytes;
};

export const afterTime = (line: string): string => line.slice(line.indexOf(" ") + 1);

export class Transcript {
  readonly terminal = new Terminal();
  lines = 0;
  /** The time of the latest line. */
  latest = 0;
  container = "";
  lacksStart = false;
  hasGap = false;
  lacksEnd = false;
  whyMissing = "";

  private readonly decoder = new TextDecoder();
  // Many lines can share a time, so those that come again are told by counting.
  private linesAtLatest = 0;
  private repeatsDue = 0;
  /** The line that has no end so far, with its time, and what the terminal has had of it. */
  private unfinished = "";
  private shownAhead = "";

  /** The lines from `latest` on are about to come again. */
  rewind(): void {
    this.repeatsDue = this.linesAtLatest;
  }

  take(chunk: LogChunk): void {
    const linesBefore = this.lines;
    const lines = atob(chunk.text ?? "").match(/[^\n]*\n|[^\n]+/g) ?? [];
    const text = lines.map((line) => this.takeLine(line)).join("");
    const hasRepeats = this.lines - linesBefore < lines.length;
    if (chunk.truncated && linesBefore === 0) this.lacksStart = true;
    else if (chunk.truncated && lines.length > 0 && !hasRepeats) this.hasGap = true;
    this.lacksEnd = chunk.lacksEnd ?? false;
    this.whyMissing = chunk.whyMissing ?? "";
    this.container ||= chunk.container ?? "";
    const added = text + this.takeUnfinished(chunk);
    this.terminal.write(this.decoder.decode(bytesOf(added), { stream: true }));
  }

  /** Returns what is new of it. */
  private takeLine(line: string): string {
    const stamp = line.slice(0, Math.max(line.indexOf(" "), 0));
    if (!this.isNew(Date.parse(stamp) || this.latest)) return "";
    this.lines++;
    // That spelling of the time marks a part of a long line.
    const text = stamp.endsWith("+00:00") ? afterTime(line).replace(/\n$/, "") : afterTime(line);
    const shown = this.shownAhead;
    this.shownAhead = "";
    return text.startsWith(shown) ? text.slice(shown.length) : `\n${text}`;
  }

  private takeUnfinished({ unfinished, unfinishedOffset = 0 }: LogChunk): string {
    if (!unfinished || unfinishedOffset > this.unfinished.length) return "";
    this.unfinished = this.unfinished.slice(0, unfinishedOffset) + atob(unfinished);
    const text = this.unfinished.includes(" ") ? afterTime(this.unfinished) : "";
    if (this.repeatsDue > 0 || !text.startsWith(this.shownAhead)) return "";
    const added = text.slice(this.shownAhead.length);
    this.shownAhead = text;
    return added;
  }

  private isNew(time: number): boolean {
    if (time > this.latest) {
      this.latest = time;
      this.linesAtLatest = this.repeatsDue = 0;
    } else if (this.repeatsDue > 0) {
      if (time === this.latest) this.repeatsDue--;
      return false;
    }
    if (time === this.latest) this.linesAtLatest++;
    return true;
  }
}
