// What the views of many nodes share: their tabs, and their filters.

import type { ReactNode } from "react";

import { type NodeSurvey, type NodeSurveyRequest, surveyNodes } from "../../../api/fleet";
import { type Live, useLatest, useLive } from "../../../live";
import { Page } from "../../../parts/layout";
import { anyOf, Choice } from "../../../parts/small";
import { PAGE_SIZE, skipIn } from "../../../parts/table";
import { type Fields, href, Link, navigate, useFields, useUrl } from "../../../router";

const TABS = { nodes: "List", "nodes/topology": "Topology", "nodes/maintenance": "Maintenance" };

export function NodesPage(props: {
  title: string;
  tools?: ReactNode;
  children: ReactNode;
}): JSX.Element {
  const path = useUrl().pathname;
  const [{ cluster, pool }] = useFields();
  return (
    <Page title={props.title} tools={props.tools}>
      <nav className="node-tabs" aria-label="Views of nodes">
        {Object.entries(TABS).map(([view, label]) => (
          <Link
            key={view}
            to={href(view, { cluster, pool })}
            aria-current={path === href(view) && "page"}
          >
            {label}
          </Link>
        ))}
      </nav>
      {props.children}
    </Page>
  );
}

/** Adds the URL's cluster, pool and page. `latest` outlasts a change of those, for the filters. */
export function useSurvey(more: NodeSurveyRequest): Live<NodeSurvey> & { latest?: NodeSurvey } {
  const [{ cluster, pool, skip }] = useFields();
  const request = { cluster, pool, skip: `${skipIn(skip)}`, pageSize: `${PAGE_SIZE}`, ...more };
  const live = useLive(() => surveyNodes(request), JSON.stringify(request));
  return { ...live, latest: useLatest(live.value) };
}

/** Goes to the first page of the same view, with other fields. */
export function useChoose(): (changes: Fields, options?: { replace: boolean }) => void {
  const [, hrefOf] = useFields();
  return (changes, options) => navigate(hrefOf({ ...changes, skip: undefined }), options);
}

export function PlaceFilters({ survey }: { survey?: NodeSurvey }): JSX.Element {
  const [{ cluster, pool }] = useFields();
  const choose = useChoose();
  return (
    <>
      <Choice
        label="Cluster"
        value={cluster}
        options={anyOf(survey?.clusters ?? [])}
        onChoose={(cluster) => choose({ cluster })}
      />
      <Choice
        label="Pool"
        value={pool}
        options={anyOf(survey?.pools ?? [])}
        onChoose={(pool) => choose({ pool })}
      />
    </>
  );
}
