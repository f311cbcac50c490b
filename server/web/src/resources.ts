// Resources: their names, their order, and amounts in cores, bytes and devices.

import type { Quantities } from "./api/types";
import { number } from "./format";

export const GPU = "nvidia.com/gpu";

const LABELS = new Map([
  [GPU, "GPU"],
  ["cpu", "CPU"],
  ["memory", "Memory"],
  ["ephemeral-storage", "Storage"],
]);
const BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL = ["m", "", "k", "M", "G", "T", "P", "E"];

export const labelOf = (resource: string): string => LABELS.get(resource) ?? resource;

/** Accelerators first. Pod slots and storage are left out, since they seldom run short. */
export function mainResources(names: string[]): string[] {
  const rank = (name: string): number => ["cpu", "memory"].indexOf(name);
  return [...new Set(names)]
    .filter((name) => name !== "pods" && name !== "ephemeral-storage")
    .sort((a, b) => rank(a) - rank(b) || a.localeCompare(b));
}

/** Reads a Kubernetes quantity. */
export function parseQuantity(text = "0"): number {
  const [, digits = "", suffix = ""] = /^(.*?)([a-zA-Z]*)$/.exec(text) ?? [];
  const scale = suffix.endsWith("i")
    ? 1024 ** BINARY.indexOf(suffix)
    : 1000 ** (DECIMAL.indexOf(suffix) - 1);
  return Number(digits) * scale;
}

export function amount(resource: string, value = 0): string {
  // Rounded to three digits, parts of GPUs would not add up, and 99.75 free would read as more.
  if (resource === GPU && value >= 10) {
    return value.toLocaleString("en-US", { maximumFractionDigits: 2 });
  }
  if (!/^(memory$|ephemeral-storage$|hugepages-)/.test(resource)) return number(value);
  if (value === 0) return "0";
  const power = Math.min(Math.max(Math.floor(Math.log2(value) / 10), 0), BINARY.length - 1);
  return `${number(value / 1024 ** power)} ${BINARY[power] ?? ""}B`;
}

/** Such as "8 GPUs" or "64 GiB". */
export function describeAmount(resource: string, value: number): string {
  const figure = amount(resource, value);
  if (resource === "memory") return figure;
  const isCounted = resource === GPU || resource === "cpu";
  return `${figure} ${isCounted ? labelOf(resource) + (value === 1 ? "" : "s") : resource}`;
}

export const describeAmounts = (amounts: Quantities = {}): string =>
  mainResources(Object.keys(amounts))
    .map((name) => describeAmount(name, parseQuantity(amounts[name])))
    .join(" · ");
