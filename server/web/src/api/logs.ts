// A run's output.

import { call, stream } from "./http";
import { jobPath, JOBS } from "./jobs";

/** Its bytes are in base64. */
export interface LogChunk {
  text?: string;
  truncated?: boolean;
  lacksEnd?: boolean;
  unfinished?: string;
  unfinishedOffset?: number;
  container?: string;
  whyMissing?: string;
}

export interface LogSource {
  jobId: string;
  runId: string;
  /** Empty leaves the choice to the executor. */
  container: string;
}

function readLog(
  { jobId, ...part }: LogSource,
  fields: Record<string, string>,
  signal: AbortSignal,
): AsyncGenerator<LogChunk> {
  const query = new URLSearchParams({ ...part, ...fields }).toString();
  return stream(`${jobPath(jobId)}/logs?${query}`, signal);
}

/** All that is kept of it so far, as it was printed. */
export const readWholeLog = (source: LogSource, signal: AbortSignal): AsyncGenerator<LogChunk> =>
  readLog(source, {}, signal);

/** Until the run ends, with a time before each line. */
export function followLog(
  source: LogSource,
  from: { lastLines: number } | { millis: number },
  signal: AbortSignal,
): AsyncGenerator<LogChunk> {
  const start: Record<string, string> =
    "millis" in from
      ? {
          "since.seconds": String(Math.floor(from.millis / 1000)),
          "since.nanos": String((from.millis % 1000) * 1e6),
        }
      : { tailLines: String(from.lastLines) };
  return readLog(source, { ...start, follow: "true", timestamps: "true" }, signal);
}

/** The ids of the members of this job's gang, by rank. */
export async function listRanks(jobId: string): Promise<string[]> {
  const body = { references: [jobId], wholeGangs: true };
  const reply = await call<{ subjects?: { jobIds?: string[] }[] }>(`${JOBS}/resolve`, { body });
  return reply.subjects?.[0]?.jobIds ?? [];
}
