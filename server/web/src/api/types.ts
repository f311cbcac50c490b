// The messages of proto/berth/v1 as REST spells them. It leaves out every zero value.

export interface Timestamp {
  seconds?: number;
  nanos?: number;
}

/** Kubernetes quantities by resource name. */
export type Quantities = Record<string, string>;
