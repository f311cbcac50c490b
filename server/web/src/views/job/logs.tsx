import { useEffect, useLayoutEffect, useRef, useState } from "react";

import { followLogs } from "../../api/berth";
import { ApiError } from "../../api/http";
import type { Run } from "../../api/jobs";
import { useIsVisible } from "../../live";
import { Card, Empty, Failure } from "../../parts/layout";
import { Choice } from "../../parts/small";
import { navigate, useFields } from "../../router";

const TAIL_LINES = 5000;
const MOST_CHARACTERS = 500_000;
const RETRY_MILLIS = 3000;
// eslint-disable-next-line no-control-regex -- A terminal's colours start with ESC.
const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;

interface Log {
  text: string;
  lacksEnd?: boolean | undefined;
  isCut?: boolean;
  hasEnded?: boolean;
  error?: unknown;
}

/** A hidden tab lets go of its stream, since a browser allows a server only six connections. */
function useLog(jobId: string, runId: string, container: string): Log {
  const [log, setLog] = useState<Log>({ text: "" });
  const isVisible = useIsVisible();
  useEffect(() => {
    if (!isVisible) return;
    const reading = new AbortController();
    let timer = 0;
    const read = async (): Promise<void> => {
      const decoder = new TextDecoder();
      const part = { runId, container, tailLines: String(TAIL_LINES) };
      let sofar: Log = { text: "" };
      try {
        for await (const chunk of followLogs(jobId, part, reading.signal)) {
          const bytes = Uint8Array.from(atob(chunk.text ?? ""), (byte) => byte.charCodeAt(0));
          const text = sofar.text + decoder.decode(bytes, { stream: true });
          const isCut = sofar.isCut || chunk.truncated || text.length > MOST_CHARACTERS;
          setLog((sofar = { text: text.slice(-MOST_CHARACTERS), isCut, lacksEnd: chunk.lacksEnd }));
        }
        setLog({ ...sofar, hasEnded: true });
      } catch (error) {
        if (reading.signal.aborted) return;
        setLog((last) => ({ ...last, error }));
        const mayPass = error instanceof ApiError && error.mayPass;
        if (mayPass) timer = setTimeout(() => void read(), RETRY_MILLIS);
      }
    };
    void read();
    return () => {
      reading.abort();
      clearTimeout(timer);
    };
  }, [jobId, runId, container, isVisible]);
  return log;
}

function Output(props: { jobId: string; runId: string; container: string }): JSX.Element {
  const { text, isCut, lacksEnd, hasEnded, error } = useLog(
    props.jobId,
    props.runId,
    props.container,
  );
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text]);
  return (
    <>
      <Failure error={error} />
      {(isCut || text.split("\n").length > TAIL_LINES) && (
        <p className="quiet">Earlier output is left out.</p>
      )}
      {lacksEnd && <p className="quiet">The end may be missing: the node no longer had the log.</p>}
      {text ? (
        <pre
          ref={box}
          className="log"
          role="log"
          tabIndex={0}
          onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) => {
            isAtEnd.current = scrollTop + clientHeight >= scrollHeight - 4;
          }}
        >
          {text.replace(TERMINAL_CODES, "")}
        </pre>
      ) : (
        !error &&
        !lacksEnd && <Empty title={hasEnded ? "The run printed nothing" : "No output so far"} />
      )}
    </>
  );
}

export function Logs(props: { jobId: string; runs: Run[]; containers: string[] }): JSX.Element {
  const { jobId, runs, containers } = props;
  const [{ run, container = "" }, hrefOf] = useFields();
  const runId = run ?? runs.at(-1)?.runId;
  const choices = (
    <>
      {runs.length > 1 && (
        <Choice
          label="Attempt"
          value={runId}
          options={runs.map((each, index) => [each.runId, String(index + 1)])}
          onChoose={(run) => navigate(hrefOf({ run }))}
        />
      )}
      {containers.length > 1 && (
        <Choice
          label="Container"
          value={container}
          options={containers.map((name, index) => [index === 0 ? "" : name, name])}
          onChoose={(container) => navigate(hrefOf({ container }))}
        />
      )}
    </>
  );
  return (
    <Card title="Logs" aside={choices}>
      {runId ? (
        <Output key={runId + container} jobId={jobId} runId={runId} container={container} />
      ) : (
        <Empty title="The job has not run" />
      )}
    </Card>
  );
}
