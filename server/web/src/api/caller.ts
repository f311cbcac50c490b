// Who is calling, and how they could sign in.

import { call } from "./http";

export interface Caller {
  user: string;
  groups?: string[];
}

export interface OpenIdClient {
  providerUrl: string;
  clientId: string;
}

export interface WaysToSignIn {
  password: boolean;
  token: boolean;
  needsCredentials: boolean;
  openId?: OpenIdClient;
}

export const getWaysToSignIn = (signal?: AbortSignal): Promise<WaysToSignIn> =>
  call("/ui/files/sign-in.json", { signal });

export const getCaller = (authorization?: string): Promise<Caller> =>
  call("/berth/v1/caller", { authorization });
