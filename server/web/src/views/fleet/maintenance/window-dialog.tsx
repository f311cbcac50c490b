// Booking a maintenance window, or changing one.

import { useState } from "react";

import {
  bookWindow,
  changeWindow,
  type MaintenanceWindow,
  previewScope,
  type Scope,
} from "../../../api/maintenance";
import { useRights } from "../../../api/rights";
import type { Timestamp } from "../../../api/types";
import { count, dateAndTime, number } from "../../../format";
import { useLive } from "../../../live";
import { Dialog } from "../../../parts/dialog";
import { Loaded } from "../../../parts/layout";
import { Choice } from "../../../parts/small";
import { useSettled } from "../settled";
import { hasWholeClusters, mayBook } from "./scopes";

/** A scope as the form has it. `cluster` narrows a selector. */
interface ScopeFields {
  kind: string;
  text: string;
  cluster: string;
}

const KINDS: Record<string, { title: string; field?: string; example?: string }> = {
  selector: { title: "Nodes with labels", field: "Label selector", example: "rack=r7" },
  nodes: { title: "Nodes by name", field: "Nodes", example: "east/gpu-1, east/gpu-2" },
  cluster: { title: "A whole cluster", field: "Cluster" },
  all: { title: "Every cluster" },
};

function toFields(scope: Scope): ScopeFields {
  const { all, selector = "", cluster = "", places } = scope;
  if (all) return { kind: "all", text: "", cluster };
  if (!places) return { kind: "selector", text: selector, cluster };
  const names = places.map((place) => [place.cluster, place.node].filter(Boolean).join("/"));
  return { kind: hasWholeClusters(scope) ? "cluster" : "nodes", text: names.join(", "), cluster };
}

/** Gives what is lacking in place of a scope that is not yet whole. */
function toScope({ kind, text, cluster }: ScopeFields): Scope | string {
  if (kind === "all") return { all: true };
  if (!text.trim()) return "Say which nodes it covers.";
  if (kind === "selector") return { selector: text, cluster: cluster.trim() };
  if (kind === "cluster") return { places: [{ cluster: text.trim() }] };
  const places = text
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((name) => /^(?<cluster>.+)\/(?<node>.+)$/.exec(name)?.groups ?? {})
    .map(({ cluster = "", node }) => ({ cluster, node }));
  return places.every(({ node }) => node) ? { places } : "Write each node as CLUSTER/NAME.";
}

const toInput = (time?: Timestamp): string =>
  time ? dateAndTime(time).slice(0, -":00".length).replace(" ", "T") : "";

const fromInput = (text: string): Timestamp | undefined =>
  text ? { seconds: new Date(text).getTime() / 1000 } : undefined;

function ScopeInputs(props: {
  fields: ScopeFields;
  onChange: (fields: ScopeFields) => void;
}): JSX.Element {
  const { fields, onChange } = props;
  const mayBookClusters = mayBook(useRights(), { all: true });
  const { field, example } = KINDS[fields.kind] ?? {};
  const input = (title: string, key: "text" | "cluster", placeholder?: string): JSX.Element => (
    <label>
      <span>{title}</span>
      <input
        value={fields[key]}
        placeholder={placeholder}
        onChange={({ target }) => onChange({ ...fields, [key]: target.value })}
      />
    </label>
  );
  return (
    <>
      <Choice
        label="Covers"
        value={fields.kind}
        options={Object.entries(KINDS)
          .filter(([kind]) => mayBookClusters || kind === "selector" || kind === "nodes")
          .map(([kind, { title }]) => [kind, title])}
        onChoose={(kind) => onChange({ kind, text: "", cluster: "" })}
      />
      {field && input(field, "text", example)}
      {fields.kind === "selector" && input("Only in cluster", "cluster", "any")}
    </>
  );
}

interface WindowDialogProps {
  /** The window to change. Without one it books a new one. */
  booked?: MaintenanceWindow;
  scope?: Scope;
  onDone: () => void;
  onClose: () => void;
}

export function WindowDialog({
  scope: given,
  onDone,
  onClose,
  ...rest
}: WindowDialogProps): JSX.Element {
  // Only what differs from this is sent, so that another's change meanwhile is not undone.
  const [booked] = useState(rest.booked);
  const [first] = useState(toFields(booked?.scope ?? given ?? {}));
  const [fields, setFields] = useState(first);
  const [starts, setStarts] = useState(toInput(booked?.starts));
  const scope = toScope(fields);

  const typed = JSON.stringify([scope, fromInput(starts)]);
  const asked = useSettled(typed);
  const preview = useLive(async () => {
    const [settled, from] = JSON.parse(asked) as [Scope | string, Timestamp | null];
    return typeof settled === "string" ? undefined : previewScope(settled, from ?? undefined);
  }, asked);

  const send = async ({ name = "", ends = "", reason }: Record<string, string>): Promise<void> => {
    if (typeof scope === "string") return;
    if (booked) {
      const hasNewEnd = ends !== toInput(booked.ends);
      await changeWindow(booked.name, {
        scope: fields === first ? undefined : scope,
        starts: starts === toInput(booked.starts) ? undefined : fromInput(starts),
        ends: hasNewEnd ? fromInput(ends) : undefined,
        endless: hasNewEnd && !ends,
        reason: reason === booked.reason ? undefined : reason,
      });
    } else {
      await bookWindow({
        name: name.trim(),
        scope,
        starts: fromInput(starts),
        ends: fromInput(ends),
        reason,
      });
    }
    onDone();
  };
  return (
    <Dialog
      title={booked ? `Change window ${booked.name}` : "Book maintenance"}
      confirmation={booked ? "Change" : "Book"}
      isReady={asked === typed && preview.value !== undefined}
      send={send}
      onClose={onClose}
    >
      <ScopeInputs fields={fields} onChange={setFields} />
      <label>
        <span>Starts, in your time{!booked && " (empty for now)"}</span>
        <input
          type="datetime-local"
          value={starts}
          required={booked !== undefined}
          onChange={({ target }) => setStarts(target.value)}
        />
      </label>
      <label>
        <span>Ends (empty for when it is withdrawn)</span>
        <input type="datetime-local" name="ends" defaultValue={toInput(booked?.ends)} />
      </label>
      <label>
        <span>Reason</span>
        <input
          name="reason"
          defaultValue={booked?.reason}
          required={Boolean(booked?.reason)}
          autoComplete="off"
        />
      </label>
      {!booked && (
        <label>
          <span>Name (optional)</span>
          <input name="name" autoComplete="off" />
        </label>
      )}
      {typeof scope === "string" ? (
        <p className="quiet">{scope}</p>
      ) : (
        <Loaded live={preview}>
          {(known) => (
            <p role="status">
              It covers {count(known?.nodes, "node")} now, with {count(known?.jobs, "running job")}.
              Time limits leave {number(known?.jobsInTheWay)} of those in its way. It stops none.
            </p>
          )}
        </Loaded>
      )}
    </Dialog>
  );
}
