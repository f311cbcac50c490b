import { reprioritizeJob } from "../../api/job-control";
import type { Job } from "../../api/jobs";
import { useRights } from "../../api/rights";
import { DialogButton } from "../../parts/dialog";
import { isLive } from "../../states";
import { Actions } from "../actions";
import { actionsForJobs } from "../actions/kinds";

export function JobActions({ job, onDone }: { job: Job; onDone: () => void }): JSX.Element {
  const rights = useRights();
  const kinds = actionsForJobs(rights, [{ ...job, array: undefined }]);
  return (
    <Actions kinds={kinds} filter={{ jobIds: [job.jobId] }} onDone={onDone}>
      {isLive(job) && rights.mayOnJob("reprioritize", job) && (
        <DialogButton
          label="Reprioritize"
          title="Reprioritize this job"
          confirmation="Set priority"
          send={({ priority }) => reprioritizeJob(job, Number(priority)).then(onDone)}
        >
          <label>
            <span>Priority; lower goes first within the queue</span>
            <input
              name="priority"
              type="number"
              min={0}
              required
              defaultValue={job.priority ?? 0}
            />
          </label>
        </DialogButton>
      )}
    </Actions>
  );
}
