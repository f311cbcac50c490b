import { useEffect, useState } from "react";

import { type LogSource, readWholeLog } from "../../../api/logs";
import { messageOf } from "../../../api/http";
import { useAction } from "../../../live";
import { Failure } from "../../../parts/layout";
import { saveFile } from "../../../save-file";
import type { Terminal } from "./terminal";
import { afterTime, bytesOf } from "./transcript";

async function fetchWhole(source: LogSource, signal: AbortSignal): Promise<BlobPart[]> {
  const parts: BlobPart[] = [];
  let unfinished = "";
  for await (const chunk of readWholeLog(source, signal)) {
    if (chunk.whyMissing) throw new Error(chunk.whyMissing);
    parts.push(bytesOf(atob(chunk.text ?? "")));
    unfinished = unfinished.slice(0, chunk.unfinishedOffset ?? 0) + atob(chunk.unfinished ?? "");
  }
  return [...parts, bytesOf(afterTime(unfinished))];
}

/** Saves all that the server has, or else what the page holds. */
export function Download(props: { source: LogSource; name: string; terminal: Terminal }) {
  const { source, name, terminal } = props;
  const [stop] = useState(() => new AbortController());
  useEffect(() => () => stop.abort(), [stop]);
  const action = useAction();
  const download = async (): Promise<void> => {
    try {
      saveFile(name, await fetchWhole(source, stop.signal));
    } catch (cause) {
      if (stop.signal.aborted) return;
      saveFile(
        name,
        terminal.blocks.flatMap(({ rows }) => rows.map(({ text }) => `${text}\n`)),
      );
      throw new Error(`The file has only the lines of this page: ${messageOf(cause)}`, { cause });
    }
  };
  return (
    <>
      <button aria-busy={action.isBusy} onClick={() => action.run(download)}>
        Download
      </button>
      <Failure error={action.error} />
    </>
  );
}
