// OpenID Connect's authorization code flow with PKCE (RFC 7636). The page only carries the tokens;
// the server checks them.

import type { OpenIdClient } from "./caller";

export const RETURN_PATH = "/ui/signed-in";

interface Attempt {
  state: string;
  /** Empty once it has been used. */
  verifier: string;
  tokenUrl: string;
  clientId: string;
  view: string;
}

interface Provider {
  authorization_endpoint: string;
  token_endpoint: string;
  scopes_supported?: string[];
}

// Used ones are kept for their view: Back to the provider's page leads here again.
const KEY = "berth.attempts";
const MOST_ATTEMPTS = 10;
const PATIENCE_MILLIS = 10_000;

const attempts = (): Attempt[] => JSON.parse(sessionStorage.getItem(KEY) ?? "[]") as Attempt[];

function keep(attempt: Attempt): void {
  const others = attempts().filter(({ state }) => state !== attempt.state);
  sessionStorage.setItem(KEY, JSON.stringify([...others, attempt].slice(-MOST_ATTEMPTS)));
}

const base64Url = (bytes: Uint8Array): string =>
  btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");

const randomText = (): string => base64Url(crypto.getRandomValues(new Uint8Array(32)));

async function askProvider<Reply>(url: string, form?: Record<string, string>): Promise<Reply> {
  const request = form && { method: "POST", body: new URLSearchParams(form) };
  const signal = AbortSignal.timeout(PATIENCE_MILLIS);
  const explain = (problem: string) => (): never => {
    throw new Error(signal.aborted ? `${url} does not answer. Try again.` : `${url} ${problem}.`);
  };
  const response = await fetch(url, { ...request, signal }).catch(
    explain(`cannot be reached, or does not allow the origin ${location.origin}`),
  );
  if (response.ok) return (await response.json().catch(explain("gave no JSON"))) as Reply;
  const { error } = (await response.json().catch(() => ({}))) as { error?: string };
  throw new Error(`The identity provider refused: ${error ?? response.status}`);
}

/** Gives the provider's page, to which the browser must go. */
export async function beginSignIn({ providerUrl, clientId }: OpenIdClient): Promise<URL> {
  if (!isSecureContext) throw new Error("Single sign-on needs this page to be served over HTTPS.");
  const provider = await askProvider<Provider>(
    `${providerUrl.replace(/\/$/, "")}/.well-known/openid-configuration`,
  );
  const attempt: Attempt = {
    state: randomText(),
    verifier: randomText(),
    tokenUrl: provider.token_endpoint,
    clientId,
    view: location.pathname + location.search,
  };
  keep(attempt);

  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(attempt.verifier));
  const scopes = ["profile", "email", "groups"].filter((scope) =>
    provider.scopes_supported?.includes(scope),
  );
  const url = new URL(provider.authorization_endpoint);
  for (const [name, value] of Object.entries({
    response_type: "code",
    client_id: clientId,
    redirect_uri: location.origin + RETURN_PATH,
    scope: ["openid", ...scopes].join(" "),
    state: attempt.state,
    code_challenge: base64Url(new Uint8Array(digest)),
    code_challenge_method: "S256",
  })) {
    url.searchParams.set(name, value);
  }
  return url;
}

const attemptFor = (answer: URLSearchParams): Attempt | undefined =>
  attempts().find(({ state }) => state === answer.get("state"));

/** The view from which the person left for the provider. */
export const viewBefore = (answer: URLSearchParams): string | undefined => attemptFor(answer)?.view;

/** The tokens that the server might take, best first. */
export async function finishSignIn(answer: URLSearchParams): Promise<string[]> {
  const attempt = attemptFor(answer);
  if (!attempt) throw new Error("This sign-in was not begun in this tab. Try again.");
  if (!attempt.verifier) throw new Error("This sign-in has been used already. Begin a new one.");
  keep({ ...attempt, verifier: "" });
  const refusal = answer.get("error_description") ?? answer.get("error");
  if (refusal) throw new Error(`The identity provider refused: ${refusal}`);

  const granted = await askProvider<{ access_token?: string; id_token?: string }>(
    attempt.tokenUrl,
    {
      grant_type: "authorization_code",
      code: answer.get("code") ?? "",
      client_id: attempt.clientId,
      redirect_uri: location.origin + RETURN_PATH,
      code_verifier: attempt.verifier,
    },
  );
  const isJwt = (token?: string): token is string => token?.split(".").length === 3;
  return [granted.access_token, granted.id_token].filter(isJwt);
}
