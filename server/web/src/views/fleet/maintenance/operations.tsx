// What an operator can do to some nodes. Each dialog says how much it would touch.

import { actOnScope, previewScope, type Scope, type ScopePreview } from "../../../api/maintenance";
import { useRights } from "../../../api/rights";
import { count, number } from "../../../format";
import { useLive } from "../../../live";
import { Dialog, Opener } from "../../../parts/dialog";
import { Loaded } from "../../../parts/layout";
import { hasWholeClusters, mayBook, mayCordon } from "./scopes";
import { WindowDialog } from "./window-dialog";

interface Operation {
  label: string;
  kind?: "danger";
  asksWhy: boolean;
  effect: (preview: ScopePreview, scope: Scope) => string;
  send: (scope: Scope, reason?: string) => Promise<unknown>;
}

const CORDON: Operation = {
  label: "Cordon",
  asksWhy: true,
  effect: ({ nodes, jobs }) =>
    `Nothing new will start on ${count(nodes, "node")}. ${count(jobs, "running job")} will carry on.`,
  send: (scope, reason) => actOnScope("cordon", scope, reason),
};

const DRAIN: Operation = {
  label: "Drain",
  kind: "danger",
  asksWhy: true,
  effect: ({ nodes, jobs = 0, jobsWithGangs = 0 }) =>
    `This cordons ${count(nodes, "node")} and stops ${count(jobsWithGangs, "job")} now` +
    (jobsWithGangs > jobs
      ? `, ${number(jobsWithGangs - jobs)} of them elsewhere in the same gangs`
      : "") +
    ". Stopped jobs go back to their queues at no cost in attempts, and start afresh.",
  async send(scope, reason) {
    await actOnScope("cordon", scope, reason);
    await actOnScope("requeue", scope, reason);
  },
};

const UNCORDON: Operation = {
  label: "Uncordon",
  asksWhy: false,
  effect({ nodes, cordonedNodes, sickNodes }, scope) {
    if (hasWholeClusters(scope)) {
      const own = `Those with a cordon of their own keep it: ${number(cordonedNodes)}.`;
      return `This lifts the cordon of the cluster's ${count(nodes, "node")}. ${cordonedNodes ? own : ""}`;
    }
    const lifted = `This lifts the cordon of ${count(cordonedNodes, "node")}`;
    return sickNodes && scope.places
      ? `${lifted}, and returns ${count(sickNodes, "sick node")} to full use.`
      : `${lifted}.`;
  },
  send: (scope) => actOnScope("uncordon", scope),
};

interface Target {
  scope: Scope;
  /** Such as "node gpu-1". */
  subject: string;
  onDone: () => void;
}

function OperationDialog(
  props: Target & { operation: Operation; onClose: () => void },
): JSX.Element {
  const { operation, scope, subject, onDone, onClose } = props;
  const preview = useLive(() => previewScope(scope), JSON.stringify(scope));
  return (
    <Dialog
      title={`${operation.label} ${subject}?`}
      confirmation={operation.label}
      kind={operation.kind}
      isReady={preview.value !== undefined}
      send={({ reason }) => operation.send(scope, reason).then(onDone)}
      onClose={onClose}
    >
      <Loaded live={preview}>{(known) => <p>{operation.effect(known, scope)}</p>}</Loaded>
      {operation.asksWhy && (
        <label>
          <span>Reason</span>
          <input name="reason" autoComplete="off" />
        </label>
      )}
    </Dialog>
  );
}

/** `mayClose` and `mayOpen` say whether a cordon, and lifting one, could change anything. */
export function Operations(
  props: Target & { mayClose?: boolean; mayOpen?: boolean },
): JSX.Element | null {
  const { mayClose = false, mayOpen = false, ...target } = props;
  const rights = useRights();
  if (!mayCordon(rights, target.scope)) return null;
  const offers: [Operation, boolean][] = [
    [CORDON, mayClose],
    [UNCORDON, mayOpen],
    [DRAIN, rights.has("preempt_any_jobs")],
  ];
  return (
    <div className="buttons operations" role="group" aria-label={`Act on ${target.subject}`}>
      {offers.map(([operation, isOffered]) => (
        <Opener key={operation.label} label={operation.label} isOffered={isOffered}>
          {(close) => <OperationDialog {...target} operation={operation} onClose={close} />}
        </Opener>
      ))}
      <Opener label="Book maintenance" isOffered={mayBook(rights, target.scope)}>
        {(close) => <WindowDialog scope={target.scope} onDone={target.onDone} onClose={close} />}
      </Opener>
    </div>
  );
}
