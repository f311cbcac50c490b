// Trying a job file.

import { call } from "./http";

export interface Outcome {
  assignment?: { pools?: string[]; reasons?: Record<string, string>; never?: boolean };
  wouldStart?: boolean;
  pool?: string;
  cluster?: string;
  node?: string;
  wouldPreempt?: string[];
  reason?: string;
  exists?: boolean;
}

export interface FileJob {
  name?: string;
  queue?: string;
  gangId?: string;
  line?: number;
  hasOnlyPools?: boolean;
}

/** It has one outcome for each job. */
export interface Trial {
  outcomes: Outcome[];
  jobs: FileJob[];
  warnings?: string[];
}

export const tryFile = (text: string): Promise<Trial> =>
  call("/berth/v1/jobs/dry-run-file", { body: { text } });
