import { type ReactNode, useRef } from "react";

import { cancelJob, reprioritizeJob } from "../../api/job-control";
import type { Job } from "../../api/jobs";
import { useAction } from "../../live";
import { Failure } from "../../parts/layout";
import { submitting } from "../../parts/small";

interface OrderProps {
  label: string;
  confirmation: string;
  kind: "primary" | "danger";
  send: (fields: Record<string, string>) => Promise<void>;
  children: ReactNode;
}

/** A button that asks before it acts. */
function Order({ label, confirmation, kind, send, children }: OrderProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const action = useAction();
  const confirm = (fields: Record<string, string>): void =>
    action.run(async () => {
      await send(fields);
      dialog.current?.close();
    });
  return (
    <>
      <button onClick={() => dialog.current?.showModal()}>{label}…</button>
      <dialog ref={dialog} aria-label={label}>
        <form className="stack" onSubmit={submitting(confirm)}>
          <h2>{label} this job</h2>
          {children}
          <Failure error={action.error} />
          <div className="buttons">
            <button type="button" onClick={() => dialog.current?.close()}>
              Back
            </button>
            <button className={kind} aria-busy={action.isBusy}>
              {confirmation}
            </button>
          </div>
        </form>
      </dialog>
    </>
  );
}

export const Actions = ({ job, onDone }: { job: Job; onDone: () => void }): JSX.Element => (
  <div className="buttons">
    <Order
      label="Reprioritize"
      confirmation="Set priority"
      kind="primary"
      send={({ priority }) => reprioritizeJob(job, Number(priority)).then(onDone)}
    >
      <label>
        <span>Priority; lower goes first within the queue</span>
        <input name="priority" type="number" min={0} required defaultValue={job.priority ?? 0} />
      </label>
    </Order>
    <Order
      label="Cancel"
      confirmation="Cancel the job"
      kind="danger"
      send={({ reason = "" }) => cancelJob(job, reason).then(onDone)}
    >
      <p>This cannot be undone.{job.gangId && " The job is a member of a gang."}</p>
      <label>
        <span>Reason, if you want to give one</span>
        <input name="reason" maxLength={50} />
      </label>
    </Order>
  </div>
);
