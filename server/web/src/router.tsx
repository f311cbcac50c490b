// The URL holds all that decides what a view shows.

import { type AnchorHTMLAttributes, type MouseEvent, useSyncExternalStore } from "react";

import { withQuery } from "./api/http";
import { leaveScrollPosition } from "./scrolling";

export type Fields = Record<string, string | undefined>;

function subscribe(listener: () => void): () => void {
  addEventListener("popstate", listener);
  return () => removeEventListener("popstate", listener);
}

export function useUrl(): URL {
  return new URL(useSyncExternalStore(subscribe, () => location.href));
}

export function navigate(href: string, { replace = false } = {}): void {
  if (replace) {
    history.replaceState(history.state, "", href);
  } else {
    const from = location.pathname;
    leaveScrollPosition();
    history.pushState(null, "", href);
    if (location.pathname !== from) scrollTo(0, 0);
  }
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Leaves out empty fields. */
export const href = (view: string, fields: Fields = {}): string => withQuery(`/ui/${view}`, fields);

export const jobHref = (id: string): string => href(`jobs/${encodeURIComponent(id)}`);
export const arrayHref = (id: string): string => href(`arrays/${encodeURIComponent(id)}`);

export const nodeHref = (cluster: string, name: string): string =>
  href(`nodes/${encodeURIComponent(cluster)}/${encodeURIComponent(name)}`);

/** The fields of the URL's query, and the URL of the same view with some of them changed. */
export function useFields(): [Fields, (changes: Fields) => string] {
  const url = useUrl();
  const fields: Fields = Object.fromEntries(url.searchParams);
  return [fields, (changes) => href(url.pathname.slice("/ui/".length), { ...fields, ...changes })];
}

type LinkProps = AnchorHTMLAttributes<HTMLAnchorElement> & { to: string };

export function Link({ to, ...attributes }: LinkProps): JSX.Element {
  const follow = (event: MouseEvent): void => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  };
  return <a href={to} onClick={follow} {...attributes} />;
}
