// OpenID Connect's authorization code flow with PKCE (RFC 7636). The page only carries the tokens;
// the server checks them.

import type { OpenIdClient } from "./types";

export const RETURN_PATH = "/ui/signed-in";

interface Attempt {
  state: string;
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

const KEY = "berth.attempt";

const base64Url = (bytes: Uint8Array): string =>
  btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");

const randomText = (): string => base64Url(crypto.getRandomValues(new Uint8Array(32)));

async function askProvider<Reply>(url: string, form?: Record<string, string>): Promise<Reply> {
  const request = form && { method: "POST", body: new URLSearchParams(form) };
  const response = await fetch(url, request).catch(() => {
    throw new Error(`${url} cannot be reached, or does not allow the origin ${location.origin}.`);
  });
  if (response.ok) return (await response.json()) as Reply;
  const { error } = (await response.json().catch(() => ({}))) as { error?: string };
  throw new Error(`The identity provider refused: ${error ?? response.status}`);
}

/** Leaves the page for the provider's. */
export async function beginSignIn({ providerUrl, clientId }: OpenIdClient): Promise<void> {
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
  sessionStorage.setItem(KEY, JSON.stringify(attempt));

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
  location.assign(url);
}

/** The tokens that the server might take, best first, and the view from which the person left. */
export async function finishSignIn(
  answer: URLSearchParams,
): Promise<{ tokens: string[]; view: string }> {
  const attempt = JSON.parse(sessionStorage.getItem(KEY) ?? "null") as Attempt | null;
  sessionStorage.removeItem(KEY);
  if (!attempt || answer.get("state") !== attempt.state) {
    throw new Error("This sign-in was not begun in this tab. Try again.");
  }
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
  return { tokens: [granted.access_token, granted.id_token].filter(isJwt), view: attempt.view };
}
