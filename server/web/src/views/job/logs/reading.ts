// Follows a run's output. What has been read stays, whatever becomes of the executor.

import { useEffect, useState } from "react";

import { mayPass } from "../../../api/http";
import { followLog, type LogSource } from "../../../api/logs";
import { useIsVisible } from "../../../live";
import { MOST_ROWS } from "./terminal";
import { Transcript } from "./transcript";

const RETRY_MILLIS = 3000;
const DRAW_MILLIS = 100;

export interface Reading {
  transcript: Transcript;
  /** The server has given all that it has, at least for now. */
  hasEnded?: boolean;
  error?: unknown;
}

/** A hidden tab lets go of its stream, since a browser allows a server only six connections. */
export function useReading({ jobId, runId, container }: LogSource, isOver: boolean): Reading {
  const [reading, setReading] = useState<Reading>(() => ({ transcript: new Transcript() }));
  const { transcript } = reading;
  const isVisible = useIsVisible();
  useEffect(() => {
    if (!isVisible) return;
    const stop = new AbortController();
    let [retry, draw, pause] = [0, 0, RETRY_MILLIS];
    const show = (state: Partial<Reading>): void => {
      clearTimeout(draw);
      draw = 0;
      setReading({ transcript, ...state });
    };
    const read = async (): Promise<void> => {
      const source = { jobId, runId, container: container || transcript.container };
      const from = transcript.lines > 0 ? { millis: transcript.latest } : { lastLines: MOST_ROWS };
      transcript.rewind();
      // A run that is silent gives no other sign that an error has passed.
      const calm = setTimeout(
        () => setReading((last) => ({ ...last, error: undefined })),
        RETRY_MILLIS,
      );
      let isDone: boolean;
      try {
        let isMissing = false;
        for await (const chunk of followLog(source, from, stop.signal)) {
          transcript.take(chunk);
          isMissing = chunk.whyMissing !== undefined;
          if (!isMissing) draw ||= setTimeout(() => show({}), DRAW_MILLIS);
        }
        if (!isMissing) transcript.whyMissing = "";
        show({ hasEnded: true });
        isDone = isOver && !isMissing;
        // The executor may yet come back with it, but need not.
        if (isMissing) pause = Math.min(pause * 1.2, 20 * RETRY_MILLIS);
      } catch (error) {
        if (!stop.signal.aborted) show({ error });
        isDone = !mayPass(error);
      }
      clearTimeout(calm);
      if (!isDone && !stop.signal.aborted) retry = setTimeout(() => void read(), pause);
    };
    void read();
    return () => {
      stop.abort();
      clearTimeout(retry);
    };
  }, [transcript, jobId, runId, container, isOver, isVisible]);
  return reading;
}
