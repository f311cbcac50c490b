// All that dependencies join to a job or an array, as a graph.

import "./pipeline.css";

import { useEffect, useMemo } from "react";

import { getPipeline, type Pipeline, type PipelineBox } from "../../api/ties";
import { count, number } from "../../format";
import { useLive } from "../../live";
import { useArrowFocus } from "../../parts/arrow-focus";
import { Card, Loaded } from "../../parts/layout";
import { Badge } from "../../parts/small";
import { arrayHref, jobHref, Link } from "../../router";
import { describeCounts, Progress, statesOf, totalOf } from "../jobs/counts";
import { BOX, layOut } from "./layout";

const MEANINGS: Record<string, string> = {
  after: "after success",
  afterAny: "after any end",
  afterFailure: "after failure",
  afterSameIndex: "task by task",
};

const BLANKS: Record<string, string> = { hidden: "Closed to you", gone: "No longer stored" };

const nameOf = ({ id, name }: PipelineBox): string => name ?? `…${id.slice(-8)}`;

/** All that the picture says of a box. */
function describeBox({ boxes, links }: Pipeline, place: number, box: PipelineBox): string {
  const parents = links.flatMap(({ parent, child, kind }) => {
    const other = child === place && boxes[parent];
    return other ? `${nameOf(other)} (${MEANINGS[kind]})` : [];
  });
  const named = [
    ...parents.slice(0, 5),
    ...(parents.length > 5 ? [`${parents.length - 5} more`] : []),
  ];
  const state = box.kind === "job" ? statesOf(box.byState).join() : describeCounts(box.byState);
  return `${nameOf(box)}, ${BLANKS[box.kind] ?? `${box.kind}: ${state}`}${named.length > 0 ? `. Follows ${named.join(", ")}` : ""}`;
}

function BoxContent({ box }: { box: PipelineBox }): JSX.Element {
  const { kind, byState } = box;
  const isMany = kind === "array" || kind === "gang";
  return (
    <>
      <span className="step-name">
        <strong>{nameOf(box)}</strong>
        {isMany && <small>{`${kind} of ${number(totalOf(byState))}`}</small>}
      </span>
      {isMany && <Progress counts={byState} />}
      {kind === "job" && <Badge kind={statesOf(byState).join()} />}
      {BLANKS[kind] && <small>{BLANKS[kind]}</small>}
    </>
  );
}

function Graph({ pipeline }: { pipeline: Pipeline }): JSX.Element {
  const { width, height, boxes, paths } = useMemo(() => layOut(pipeline), [pipeline]);
  const focus = useArrowFocus();
  useEffect(() => {
    const frame = focus.ref.current;
    const own = frame?.querySelector<HTMLElement>("[aria-current]");
    if (!frame || !own) return;
    frame.scrollLeft = own.offsetLeft - (frame.clientWidth - BOX.width) / 2;
    frame.scrollTop = own.offsetTop - (frame.clientHeight - BOX.height) / 2;
  }, [focus.ref]);
  return (
    <div className="pipeline" {...focus}>
      <div style={{ width, height }}>
        <svg width={width} height={height} aria-hidden>
          <marker
            id="arrow"
            viewBox="0 0 8 8"
            refX="8"
            refY="4"
            markerWidth="8"
            markerHeight="8"
            markerUnits="userSpaceOnUse"
          >
            <path d="M0,0 8,4 0,8z" />
          </marker>
          {paths.map(({ kind, d, hasArrow }, place) => (
            <path
              key={place}
              className={`tie ${kind}`}
              d={d}
              markerEnd={hasArrow ? "url(#arrow)" : undefined}
            />
          ))}
        </svg>
        {boxes.map(({ box: place, left, top }) => {
          const box = pipeline.boxes[place];
          if (!box) return null;
          const label = describeBox(pipeline, place, box);
          const looks = {
            className: "pipeline-step",
            style: { left, top, ...BOX },
            title: label,
            children: <BoxContent box={box} />,
          };
          const to = (box.kind === "array" ? arrayHref : jobHref)(box.id);
          return BLANKS[box.kind] ? (
            <span key={box.id} role="img" aria-label={label} {...looks} />
          ) : (
            <Link key={box.id} to={to} aria-current={place === 0 ? "true" : undefined} {...looks} />
          );
        })}
      </div>
    </div>
  );
}

const Key = ({ links }: Pipeline): JSX.Element => (
  <ul className="legend" aria-label="Legend">
    {Object.entries(MEANINGS)
      .filter(([kind]) => links.some((link) => link.kind === kind))
      .map(([kind, meaning]) => (
        <li key={kind}>
          <svg width={28} height={8} aria-hidden>
            <path className={`tie ${kind}`} d="M0,4h28" />
          </svg>{" "}
          {meaning}
        </li>
      ))}
  </ul>
);

/** Nothing for a job that stands alone. */
export function PipelineCard({ id }: { id: string }): JSX.Element | null {
  const live = useLive(() => getPipeline(id), id);
  const { value } = live;
  if (!value || (value.boxes.length === 1 && !value.isCutShort)) return null;
  return (
    <Card title="Pipeline" aside={<Key {...value} />}>
      {value.isCutShort && (
        <p className="notice warning">
          Only the nearest {count(value.boxes.length, "step")} are shown. Open one at the edge to
          see further.
        </p>
      )}
      <Loaded live={live}>{(pipeline) => <Graph pipeline={pipeline} />}</Loaded>
    </Card>
  );
}
