// One run's output, and what is missing of it.

import { useEffect } from "react";

import { mayPass, messageOf } from "../../../api/http";
import type { Run } from "../../../api/jobs";
import type { LogSource } from "../../../api/logs";
import { Empty, Failure } from "../../../parts/layout";
import { Download } from "./download";
import { type Reading, useReading } from "./reading";
import { Screen } from "./screen";
import { SearchBox, useSearch } from "./search";
import { MOST_ROWS } from "./terminal";

function Gaps({ transcript, error }: Reading): JSX.Element {
  const { terminal, lines, lacksStart, hasGap, lacksEnd, whyMissing } = transcript;
  const notes = [
    lacksStart && "Earlier output is no longer kept.",
    (terminal.hasDroppedRows || lines >= MOST_ROWS) &&
      "This page holds only the latest lines. The download has all that is kept.",
    hasGap && "Part of the output is missing: it was discarded before it could be read.",
    lacksEnd && "The end may be missing: the node no longer had the log.",
    whyMissing && !terminal.isBlank && `The end may be missing: ${whyMissing}.`,
    mayPass(error) && `New output cannot be read for now: ${messageOf(error)}`,
  ];
  return (
    <>
      <Failure error={mayPass(error) ? undefined : error} />
      {notes.map(
        (note) =>
          note && (
            <p key={note} className="notice warning" role="status">
              {note}
            </p>
          ),
      )}
    </>
  );
}

function Nothing({ transcript, hasEnded, error, run }: Reading & { run: Run }): JSX.Element | null {
  const { whyMissing, lacksStart, lacksEnd } = transcript;
  if (whyMissing) return <Empty title={`No output is stored: ${whyMissing}`} />;
  if (error !== undefined || lacksStart || lacksEnd) return null;
  if (!hasEnded) return <Empty title={run.ended ? "Loading…" : "No output so far"} />;
  return <Empty title={run.started ? "The run printed nothing" : "The run never started"} />;
}

interface OutputProps {
  source: LogSource;
  run: Run;
  fileName: string;
  /** Hears whose output it is, once the executor has said. */
  onContainer: (container: string) => void;
}

export function Output({ source, run, fileName, onContainer }: OutputProps): JSX.Element {
  const reading = useReading(source, run.ended !== undefined);
  const { terminal, container } = reading.transcript;
  const search = useSearch(terminal.blocks);
  useEffect(() => onContainer(container), [container, onContainer]);
  return (
    <>
      {terminal.isBlank ? (
        <Nothing {...reading} run={run} />
      ) : (
        <>
          <div className="log-tools">
            <SearchBox {...search} />
            <Download
              source={{ ...source, container: source.container || container }}
              name={fileName}
              terminal={terminal}
            />
          </div>
          <Screen blocks={terminal.blocks} words={search.words} found={search.found} />
        </>
      )}
      <Gaps {...reading} />
    </>
  );
}
