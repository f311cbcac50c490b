// Calls to the server's REST API.

import { noteServerDate } from "./clock";
import { session, signOut } from "./session";

export class ApiError extends Error {
  /** The status is zero if the server gave no answer. */
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }

  get mayPass(): boolean {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

export const hasStatus = (error: unknown, status: number): boolean =>
  error instanceof ApiError && error.status === status;

export const mayPass = (error: unknown): boolean => error instanceof ApiError && error.mayPass;

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);

/** Leaves out empty fields. */
export function withQuery(path: string, fields: Record<string, string | undefined>): string {
  const given = Object.entries(fields).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return given.length === 0 ? path : `${path}?${new URLSearchParams(given).toString()}`;
}

interface CallOptions {
  method?: "DELETE";
  body?: unknown;
  signal?: AbortSignal;
  /** Tries these credentials instead of the session's. */
  authorization?: string;
}

const PATIENCE_MILLIS = 60_000;

function unanswered(cause: unknown): never {
  const isLate = cause instanceof DOMException && cause.name === "TimeoutError";
  throw new ApiError(isLate ? "The server does not answer." : "The server cannot be reached.", 0);
}

async function refusalIn(response: Response): Promise<ApiError> {
  const body = (await response.json().catch(() => ({}))) as { message?: string };
  return new ApiError(body.message ?? `The server answered ${response.status}.`, response.status);
}

async function send(path: string, options: CallOptions): Promise<Response> {
  const sentIn = session();
  const authorization = options.authorization ?? sentIn.authorization;
  const sentAt = Date.now();
  const response = await fetch(path, {
    method: options.method ?? (options.body === undefined ? "GET" : "POST"),
    body: JSON.stringify(options.body),
    headers: authorization ? { Authorization: authorization } : {},
    // Also keeps the browser from showing a password box of its own.
    credentials: "omit",
    // Or the browser has a call wait for an earlier one to the same path, which may hang.
    cache: "no-store",
    signal: options.signal,
  }).catch(unanswered);
  noteServerDate(response.headers.get("Date"), sentAt);
  if (response.ok) return response;
  if (response.status === 401 && options.authorization === undefined && sentIn === session()) {
    signOut(authorization && "Your sign-in has expired. Sign in again to carry on.");
  }
  throw await refusalIn(response);
}

export async function call<Reply>(path: string, options: CallOptions = {}): Promise<Reply> {
  const signal = options.signal ?? AbortSignal.timeout(PATIENCE_MILLIS);
  const response = await send(path, { ...options, signal });
  return (await response.json().catch(unanswered)) as Reply;
}

interface StreamLine<Message> {
  result?: Message;
  error?: { message: string; http_code: number };
}

export async function* stream<Message>(path: string, signal: AbortSignal): AsyncGenerator<Message> {
  const { body } = await send(path, { signal });
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { done, value } = await reader.read().catch(unanswered);
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const { result, error } = JSON.parse(line) as StreamLine<Message>;
      if (error) throw new ApiError(error.message, error.http_code);
      if (result) yield result;
    }
  }
}
