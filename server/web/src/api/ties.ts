// An array's tasks and a pipeline, each seen as a whole.

import { call } from "./http";
import { type ArraySummary, type Job, jobPath, type StateCounts } from "./jobs";

export interface TaskCell {
  firstIndex?: number;
  lastIndex?: number;
  byState?: StateCounts;
  jobId?: string;
}

export interface ArrayGrid {
  /** The last one. The array's counts are of the tasks that were asked for. */
  task: Job & { array: ArraySummary };
  tasksPerCell: number;
  cells: TaskCell[];
}

/** With `tasks` zero, all after those that are skipped. */
export const getArray = (id: string, skip: number, tasks: number): Promise<ArrayGrid> =>
  call(`/berth/v1/arrays/${encodeURIComponent(id)}?skip=${skip}&tasks=${tasks}`);

export interface PipelineBox {
  id: string;
  kind: "job" | "array" | "gang" | "hidden" | "gone";
  name?: string;
  byState?: StateCounts;
}

export interface PipelineLink {
  /** Places among the boxes. */
  parent: number;
  child: number;
  kind: string;
}

export interface Pipeline {
  /** The first holds the job that was asked for. */
  boxes: PipelineBox[];
  links: PipelineLink[];
  isCutShort?: boolean;
}

export async function getPipeline(id: string): Promise<Pipeline> {
  type Reply = Omit<Pipeline, "links"> & { links?: Partial<PipelineLink>[] };
  const { links = [], ...rest } = await call<Reply>(`${jobPath(id)}/pipeline`);
  return { ...rest, links: links.map((link) => ({ parent: 0, child: 0, kind: "", ...link })) };
}
