// Taking nodes out of service: the messages of maintenance.proto, and their calls.

import { call } from "./http";
import type { Timestamp } from "./types";

/** A node or, without one, the whole cluster. */
export interface Place {
  cluster: string;
  node?: string;
}

/** Has one of `places`, `selector` and `all`. */
export interface Scope {
  places?: Place[];
  selector?: string;
  cluster?: string;
  all?: boolean;
}

export interface ScopePreview {
  nodes?: number;
  cordonedNodes?: number;
  sickNodes?: number;
  jobs?: number;
  jobsWithGangs?: number;
  jobsInTheWay?: number;
}

export interface MaintenanceWindow {
  name: string;
  scope: Scope;
  starts?: Timestamp;
  ends?: Timestamp;
  reason?: string;
  user?: string;
}

export interface WindowStatus {
  window: MaintenanceWindow;
  hasStarted?: boolean;
  nodes?: number;
  runsInTheWay?: number;
  jobsInTheWay?: string[];
}

const windowPath = (name: string): string => `/berth/v1/windows/${encodeURIComponent(name)}`;

export const previewScope = (scope: Scope, starts?: Timestamp): Promise<ScopePreview> =>
  call("/berth/v1/nodes/preview", { body: { scope, starts } });

export const actOnScope = (
  verb: "cordon" | "uncordon" | "requeue",
  scope: Scope,
  reason?: string,
): Promise<unknown> => call(`/berth/v1/nodes/${verb}`, { body: { scope, reason } });

export const listWindows = async (): Promise<WindowStatus[]> =>
  (await call<{ windows?: WindowStatus[] }>("/berth/v1/windows")).windows ?? [];

export const bookWindow = (booked: MaintenanceWindow): Promise<unknown> =>
  call("/berth/v1/windows", { body: booked });

/** What is left out stays as it is. */
export const changeWindow = (
  name: string,
  change: Partial<MaintenanceWindow> & { endless?: boolean },
): Promise<unknown> => call(windowPath(name), { body: change });

export const withdrawWindow = (name: string): Promise<unknown> =>
  call(windowPath(name), { method: "DELETE" });

/** With the rest of their gangs. */
export const countJobsInTheWay = async (name: string): Promise<number> =>
  (await call<{ total?: number }>(`${windowPath(name)}/jobs`)).total ?? 0;

export const requeueJobsInTheWay = (name: string): Promise<unknown> =>
  call(`${windowPath(name)}/requeue`, { body: {} });
