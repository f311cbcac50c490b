import {
  countJobsInTheWay,
  listWindows,
  requeueJobsInTheWay,
  type WindowStatus,
  withdrawWindow,
} from "../../../api/maintenance";
import { useRights } from "../../../api/rights";
import { count, number } from "../../../format";
import { useLive } from "../../../live";
import { Dialog, DialogButton, Opener } from "../../../parts/dialog";
import { Card, Empty, Loaded } from "../../../parts/layout";
import { Badge, Facts } from "../../../parts/small";
import { JobLink } from "../links";
import { NodesPage } from "../nodes/frame";
import { when } from "../times";
import { describeScope, mayBook } from "./scopes";
import { WindowDialog } from "./window-dialog";

const MOST_JOBS_SHOWN = 5;

function RequeueDialog(props: {
  name: string;
  onDone: () => void;
  onClose: () => void;
}): JSX.Element {
  const { name, onDone, onClose } = props;
  const jobs = useLive(() => countJobsInTheWay(name), name);
  return (
    <Dialog
      title={`Clear the way for ${name}?`}
      confirmation="Requeue"
      kind="danger"
      isReady={jobs.value !== undefined}
      send={() => requeueJobsInTheWay(name).then(onDone)}
      onClose={onClose}
    >
      <Loaded live={jobs}>
        {(total) => (
          <p>
            This stops {count(total, "job")} now, counting whole gangs. They go back to their queues
            at no cost in attempts, and start afresh.
          </p>
        )}
      </Loaded>
    </Dialog>
  );
}

function InTheWay({ status }: { status: WindowStatus }): JSX.Element {
  const { runsInTheWay = 0, jobsInTheWay = [] } = status;
  if (runsInTheWay === 0) return <>No job</>;
  const shown = jobsInTheWay.slice(0, MOST_JOBS_SHOWN);
  return (
    <span className="job-list">
      {count(runsInTheWay, "job")} that no time limit ends in time
      {shown.map((id) => (
        <JobLink key={id} id={id} />
      ))}
      {shown.length > 0 && runsInTheWay > shown.length && (
        <small>and {number(runsInTheWay - shown.length)} more</small>
      )}
    </span>
  );
}

function WindowCard({
  status,
  refresh,
}: {
  status: WindowStatus;
  refresh: () => void;
}): JSX.Element {
  const { name, scope, starts = {}, ends, reason, user } = status.window;
  const rights = useRights();
  const mayRequeue = rights.has("preempt_any_jobs") && Boolean(status.runsInTheWay);
  return (
    <Card
      title={name}
      heading={
        <>
          {name}{" "}
          <Badge kind={status.hasStarted ? "warning" : "pending"}>
            {status.hasStarted ? "under way" : "planned"}
          </Badge>
        </>
      }
      aside={count(status.nodes, "node")}
    >
      <Facts
        facts={[
          ["Covers", describeScope(scope)],
          [status.hasStarted ? "Started" : "Starts", when(starts)],
          ["Ends", ends ? when(ends) : "When it is withdrawn"],
          ["Reason", reason],
          ["Booked by", user],
          ["In the way", <InTheWay status={status} />],
        ]}
      />
      <div className="buttons operations">
        <Opener label="Clear the way" isOffered={mayRequeue}>
          {(close) => <RequeueDialog name={name} onDone={refresh} onClose={close} />}
        </Opener>
        {mayBook(rights, scope) && (
          <>
            <Opener label="Change">
              {(close) => <WindowDialog booked={status.window} onDone={refresh} onClose={close} />}
            </Opener>
            <DialogButton
              label="Withdraw"
              title={`Withdraw window ${name}?`}
              confirmation="Withdraw"
              kind="danger"
              send={() => withdrawWindow(name).then(refresh)}
            >
              <p>It will no longer keep any job off its {count(status.nodes, "node")}.</p>
            </DialogButton>
          </>
        )}
      </div>
    </Card>
  );
}

export function Maintenance(): JSX.Element {
  const live = useLive(listWindows);
  return (
    <NodesPage
      title="Maintenance"
      tools={
        <Opener label="Book maintenance" isOffered={mayBook(useRights())}>
          {(close) => <WindowDialog onDone={live.refresh} onClose={close} />}
        </Opener>
      }
    >
      <Loaded live={live}>
        {(windows) =>
          windows.length === 0 ? (
            <Empty title="No maintenance is planned">
              During a window its nodes start nothing, and before it only jobs that end in time.
            </Empty>
          ) : (
            <div className="cards windows">
              {windows.map((status) => (
                <WindowCard key={status.window.name} status={status} refresh={live.refresh} />
              ))}
            </div>
          )
        }
      </Loaded>
    </NodesPage>
  );
}
