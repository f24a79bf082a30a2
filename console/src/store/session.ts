import { create, fromBinary } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { createContext, use } from "react";
import type { IntakeWriterScope } from "@docket/access_pb";
import { type GetCallerResponse, GetCallerResponseSchema } from "@docket/grant_service_pb";
import { routeError } from "./failure";
import { clearLinkSession, getLinkSession, getSessionHeaders, storeLinkSession } from "./link-session";

const returnKey = "docket.return";

async function callSessionRoute(method: string, path: string, headers = getSessionHeaders()): Promise<Response> {
  const response = await fetch(`/console/session${path}`, { method, headers: { ...headers, Accept: "application/proto" } });
  if (!response.ok) throw routeError(response.status, response.headers.get("Content-Type"), await response.arrayBuffer());
  return response;
}

const isUnauthenticated = (error: unknown) => ConnectError.from(error).code === Code.Unauthenticated;

export async function fetchCaller(): Promise<GetCallerResponse> {
  const linkSession = getLinkSession();
  try {
    const response = await callSessionRoute("GET", "");
    return fromBinary(GetCallerResponseSchema, new Uint8Array(await response.arrayBuffer()));
  } catch (error) {
    if (!linkSession || !isUnauthenticated(error)) throw error;
    // The link's session has ended. Another tab may have stored a new one since, or there may be an OpenID session.
    if (getLinkSession() === linkSession) clearLinkSession();
    return fetchCaller();
  }
}

/** If the page was opened by a sign-in link of `docket dev`, removes the code from the address and exchanges it for a session. */
export async function redeemSignInLink() {
  if (location.pathname !== "/console/sign-in") return;
  const code = new URLSearchParams(location.hash.slice(1)).get("code") ?? "";
  history.replaceState(null, "", "/console");
  try {
    const response = await callSessionRoute("POST", "/link", { "Docket-Link-Code": code });
    storeLinkSession(await response.text());
  } catch (error) {
    history.replaceState(null, "", `/console?link=${isUnauthenticated(error) ? "spent" : "failed"}`);
  }
}

/** Returns an address from which the browser can stream `downloadUrl` to disk. Such a request cannot carry a link session's header. */
export async function authorizeDownload(downloadUrl: string): Promise<string> {
  if (!getLinkSession()) return downloadUrl;
  const response = await callSessionRoute("POST", `/ticket${new URL(downloadUrl, location.origin).search}`);
  return `/console/session/download?ticket=${await response.text()}`;
}

export function signIn() {
  sessionStorage.setItem(returnKey, location.pathname + location.search);
  location.assign("/console/session/login");
}

/** Goes on to the page that a visitor had asked for before signing in. */
export function resumeAfterSignIn() {
  const page = sessionStorage.getItem(returnKey);
  sessionStorage.removeItem(returnKey);
  if (page && location.pathname === "/console") history.replaceState(null, "", page);
}

/** Loads the page afresh, so that nothing which was read stays in its memory. */
export async function signOut() {
  await callSessionRoute("POST", "/logout");
  clearLinkSession();
  location.replace("/console");
}

export const CallerContext = createContext(create(GetCallerResponseSchema));

export const useCaller = () => use(CallerContext);

export const keepsHolds = (caller: GetCallerResponse) => caller.operator || caller.binding?.purgeAdmin === true;

export function writerScopes(caller: GetCallerResponse, account: string): IntakeWriterScope[] {
  return caller.binding?.intakeWriters.filter((scope) => scope.accountId === account) ?? [];
}
