// The frame of a view, and its loading, empty and error states.

import { type ReactNode, useEffect } from "react";

import { mayPass, messageOf } from "../api/http";
import type { Live } from "../live";

interface PageProps {
  title: string;
  heading?: ReactNode;
  /** Goes beside the heading. */
  tools?: ReactNode;
  children: ReactNode;
}

export function Page({ title, heading, tools, children }: PageProps): JSX.Element {
  useEffect(() => {
    document.title = `${title} · Berth`;
  }, [title]);
  return (
    <>
      <div className="heading">
        <h1>{heading ?? title}</h1>
        {tools}
      </div>
      {children}
    </>
  );
}

interface CardProps {
  title: string;
  heading?: ReactNode;
  aside?: ReactNode;
  children: ReactNode;
}

export const Card = ({ title, heading, aside, children }: CardProps): JSX.Element => (
  <section className="card" aria-label={title}>
    <div className="heading">
      <h2>{heading ?? title}</h2>
      <div className="aside">{aside}</div>
    </div>
    {children}
  </section>
);

export const Empty = (props: { title: string; children?: ReactNode }): JSX.Element => (
  <div className="empty">
    <strong>{props.title}</strong>
    {props.children && <p>{props.children}</p>}
  </div>
);

export const NoClusters = (): JSX.Element => (
  <Empty title="No cluster has reported yet">
    Start an executor: <code>berth executor --backend kubernetes --name NAME</code>
  </Empty>
);

export const Failure = (props: { error: unknown; children?: ReactNode }): JSX.Element | null =>
  props.error === undefined ? null : (
    <div className="notice bad" role="alert">
      <span>{messageOf(props.error)}</span> {props.children}
    </div>
  );

interface LoadedProps<Value> {
  live: Live<Value>;
  children: (value: Value) => ReactNode;
}

/** After an error it keeps showing the last answer. One that may pass is left to the page's notice. */
export function Loaded<Value>({ live, children }: LoadedProps<Value>): JSX.Element {
  const { value } = live;
  const error = mayPass(live.error) ? undefined : live.error;
  return (
    <>
      <Failure error={error}>{value !== undefined && "What you see may be out of date."}</Failure>
      {value !== undefined && children(value)}
      {value === undefined && error === undefined && (
        <p className="loading" role="status">
          {live.error === undefined ? "Loading…" : "Waiting for the server…"}
        </p>
      )}
    </>
  );
}
