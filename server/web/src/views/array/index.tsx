import "./array.css";

import { useRights } from "../../api/rights";
import { type ArrayGrid, getArray } from "../../api/ties";
import { count, dateAndTime, number } from "../../format";
import { useLive } from "../../live";
import { Card, Loaded, Page } from "../../parts/layout";
import { skipIn } from "../../parts/table";
import { arrayHref, href, Link, useFields } from "../../router";
import { Actions } from "../actions";
import { actionsForJobs } from "../actions/kinds";
import { Summary, Why } from "../job/summary";
import { StateBar, statesOf, totalOf } from "../jobs/counts";
import { PipelineCard } from "../pipeline";
import { SIGNS, TaskGrid } from "./grid";

function Progress({ id, grid }: { id: string; grid: ArrayGrid }): JSX.Element {
  const { byState = {}, tasks } = grid.task.array;
  return (
    <Card
      title="Progress"
      aside={<Link to={href("jobs", { array: id })}>List the {count(tasks, "task")}</Link>}
    >
      <StateBar counts={byState} />
      <div className="task-counts">
        {statesOf(byState).map((state) => (
          <Link key={state} to={href("jobs", { array: id, state })}>
            <span className={`task ${state}`} aria-hidden>
              {SIGNS.find(([each]) => each === state)?.[1]}
            </span>
            {number(byState[state])} {state}
          </Link>
        ))}
      </div>
    </Card>
  );
}

function Part({ id, skip, tasks }: { id: string; skip: number; tasks: number }): JSX.Element {
  const live = useLive(() => getArray(id, skip, tasks), `${skip} ${tasks}`);
  const shown =
    live.value &&
    `${number(totalOf(live.value.task.array.byState))} of ${number(live.value.task.array.tasks)}. `;
  return (
    <Card
      title="Tasks"
      aside={
        <>
          {shown}
          <Link to={arrayHref(id)}>Show the whole array</Link>
        </>
      }
    >
      <Loaded live={live}>{(grid) => <TaskGrid grid={grid} skip={skip} />}</Loaded>
    </Card>
  );
}

function Tasks({ id, whole }: { id: string; whole: ArrayGrid }): JSX.Element {
  const [fields] = useFields();
  const [skip, tasks] = [skipIn(fields.skip), skipIn(fields.tasks)];
  if (skip > 0 || tasks > 0) return <Part id={id} skip={skip} tasks={tasks} />;
  const scale =
    whole.tasksPerCell > 1 && `A cell holds ${number(whole.tasksPerCell)}. Open one to see them.`;
  return (
    <Card title="Tasks" aside={scale}>
      <TaskGrid grid={whole} skip={0} />
    </Card>
  );
}

function Details({ id, grid }: { id: string; grid: ArrayGrid }): JSX.Element {
  const { task } = grid;
  const { indices, throttle, byState } = task.array;
  return (
    <>
      <PipelineCard id={id} />
      <div className="columns">
        <div>
          <Progress id={id} grid={grid} />
          <Tasks id={id} whole={grid} />
        </div>
        <div>
          <Summary
            job={task}
            more={[
              ["Indices", indices],
              ["At once", throttle && `at most ${number(throttle)}`],
              ["Submitted", dateAndTime(task.submitted)],
            ]}
          />
          {byState?.queued && <Why id={id} title="Why tasks wait" />}
        </div>
      </div>
    </>
  );
}

export function ArrayPage({ id }: { id: string }): JSX.Element {
  const live = useLive(() => getArray(id, 0, 0), id);
  const task = live.value?.task;
  return (
    <Page
      title={`Array ${id}`}
      heading={
        <>
          Array <span className="id">{id}</span>
        </>
      }
      tools={
        <Actions
          kinds={actionsForJobs(useRights(), task ? [task] : [])}
          filter={{ arrayIds: [id] }}
          scope="the whole array"
          onDone={live.refresh}
        />
      }
    >
      <Loaded live={live}>{(grid) => <Details id={id} grid={grid} />}</Loaded>
    </Page>
  );
}
