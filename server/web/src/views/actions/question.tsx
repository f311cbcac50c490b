// The dialog: what an action would cover and do, and then its progress.

import { useEffect, useState } from "react";

import type { JobFilter } from "../../api/jobs";
import { count, number } from "../../format";
import { Dialog } from "../../parts/dialog";
import { Failure } from "../../parts/layout";
import { BATCH_SIZE, carryOut, newToken, type Order, type Outcome } from "./carry-out";
import type { ActionKind } from "./kinds";
import { gatherTargets, type Targets } from "./targets";

export interface Attempt {
  targets: Targets;
  order: Order;
}

export interface Asked {
  kind: ActionKind;
  filter: JobFilter;
  /** What the filter is to the reader. None for a single job. */
  scope?: string;
  /** To be sent again just as it was, whatever matches the filter by now. */
  repeated?: Attempt;
}

function aboutGangs({ kind, scope }: Asked, { jobs, gangs, matching }: Targets): string {
  const fate =
    kind.name === "cancel"
      ? "Cancelling one member ends the whole gang"
      : `A gang is ${kind.past} as a whole`;
  if (!scope) return `This job is in a gang. ${fate}: ${count(jobs, "job")}.`;
  const others =
    jobs > matching ? `, so this includes ${count(jobs - matching, "other member")}` : "";
  return `There ${gangs === 1 ? "is" : "are"} ${count(gangs, "gang")} among them. ${fate}${others}.`;
}

const ABOUT_REPEATING =
  "This sends the same request again. Jobs that it has rerun already are not rerun twice.";

function Consequences({ asked, targets }: { asked: Asked; targets: Targets }): JSX.Element {
  const { kind, scope } = asked;
  const { jobs, gangs, forbidden, tasksToCome, hasDependants } = targets;
  const sentences = [
    jobs === 0 &&
      `There is nothing that you may ${kind.label.toLowerCase()} here. It takes jobs that are ${kind.adjective}.`,
    jobs > 0 &&
      scope &&
      `This covers ${scope}: those jobs that are ${kind.adjective} now, and none that come later.`,
    gangs > 0 && aboutGangs(asked, targets),
    hasDependants &&
      `Any job that needs ${jobs === 1 ? "it" : "them"} to succeed is cancelled too, and so on down the pipeline.`,
    forbidden > 0 &&
      `Left out: ${count(forbidden, "job")} that you may not ${kind.label.toLowerCase()}.`,
    tasksToCome > 0 &&
      `Left out: ${count(tasksToCome, "task")} still being stored. Try again in a few seconds to include those.`,
    kind.name === "rerun" &&
      jobs > BATCH_SIZE &&
      `Jobs are rerun ${number(BATCH_SIZE)} at a time. Dependencies and throttles hold only within each batch.`,
    jobs > 0 && kind.effect,
  ];
  return <>{sentences.map((sentence, place) => sentence && <p key={place}>{sentence}</p>)}</>;
}

const OPTIONS: Partial<Record<ActionKind["name"], JSX.Element>> = {
  cancel: (
    <label>
      <span>Reason, if you want to give one</span>
      <input name="reason" maxLength={50} />
    </label>
  ),
  rerun: (
    <>
      <label>
        <input type="checkbox" name="withDependants" />
        Also rerun my jobs that were cancelled as dependants
      </label>
      <label>
        <input type="checkbox" name="ignoreDependencies" />
        Ignore dependencies on jobs that are not rerun
      </label>
    </>
  ),
};

interface QuestionProps {
  asked: Asked;
  onOutcome: (outcome: Outcome, attempt: Attempt) => void;
  onClose: () => void;
}

export function Question({ asked, onOutcome, onClose }: QuestionProps): JSX.Element {
  const { kind, filter, scope, repeated } = asked;
  const [closing] = useState(() => new AbortController());
  const [counted, setCounted] = useState(0);
  const [targets, setTargets] = useState(repeated?.targets);
  const [error, setError] = useState<unknown>();
  const [sent, setSent] = useState<number>();
  useEffect(() => {
    if (!repeated) {
      gatherTargets(filter, kind.name, closing.signal, setCounted).then(setTargets, setError);
    }
    return () => closing.abort();
  }, [filter, kind, repeated, closing]);

  const jobs = targets?.jobs ?? 0;
  const send = async (fields: Record<string, string>): Promise<void> => {
    if (!targets) return;
    const order = repeated?.order ?? {
      action: kind.name,
      units: targets.units,
      fields,
      token: newToken(),
    };
    setSent(0);
    const outcome = await carryOut(order, closing.signal, setSent);
    setSent(undefined);
    // Nothing has changed, so the form stays to be put right.
    if (outcome.refused === jobs && !closing.signal.aborted) throw outcome.errors[0];
    onOutcome(outcome, { targets, order });
  };
  const subject = scope ? (targets ? count(jobs, "job") : "jobs") : "this job";
  return (
    <Dialog
      title={kind.order(subject)}
      confirmation={kind.order(
        scope || jobs > 1 ? (targets ? count(jobs, "job") : "jobs") : "the job",
      )}
      kind={kind.name === "cancel" ? "danger" : "primary"}
      isReady={jobs > 0}
      send={send}
      onClose={onClose}
    >
      <div className="stack" aria-live="polite">
        {repeated && <p>{ABOUT_REPEATING}</p>}
        {targets && !repeated && <Consequences asked={asked} targets={targets} />}
        {!targets && error === undefined && (
          <p className="quiet">Counting… {counted > 0 && `${number(counted)} so far`}</p>
        )}
      </div>
      <Failure error={error} />
      {!repeated && OPTIONS[kind.name]}
      {sent !== undefined && jobs > 1 && (
        <label className="action-progress">
          <progress max={jobs} value={sent} />
          <span>
            {number(sent)} of {number(jobs)} sent. Going back stops the rest.
          </span>
        </label>
      )}
    </Dialog>
  );
}
