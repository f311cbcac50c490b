// Who has used how many hours.

import { call } from "./http";
import type { Timestamp } from "./types";

export interface ReportRequest {
  by: string[];
  from: Timestamp;
  until: Timestamp;
  queue?: string;
  user?: string;
}

export interface Hours {
  gpuHours?: number;
  idleGpuHours?: number;
  cpuHours?: number;
  memoryGibHours?: number;
}

export interface ReportRow extends Hours {
  /** One for each of the request's `by`. */
  keys: string[];
  jobs?: number;
}

const REPORT = "/berth/v1/report";

export const getReport = async (body: ReportRequest): Promise<ReportRow[]> =>
  (await call<{ rows?: ReportRow[] }>(REPORT, { body })).rows ?? [];

export const getReportCsv = async (request: ReportRequest): Promise<string> =>
  (await call<{ csv: string }>(REPORT, { body: { ...request, asCsv: true } })).csv;
