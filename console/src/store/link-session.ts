// The session of a sign-in link from `docket dev`. It is kept in localStorage, which is scoped to the origin and so to
// the port, and sent in a header. A cookie would also go to every other server on 127.0.0.1.
const storageKey = "docket.link-session";

export const getLinkSession = () => localStorage.getItem(storageKey);

export const storeLinkSession = (session: string) => localStorage.setItem(storageKey, session);

export const clearLinkSession = () => localStorage.removeItem(storageKey);

/** The headers that every request to the host needs. An OpenID session needs none, because it is a cookie. */
export function getSessionHeaders(): Record<string, string> {
  const session = getLinkSession();
  return session ? { "Docket-Link-Session": session } : {};
}

/** Reloads this tab when another one ends the session, so that it does not keep showing what it has read. */
export function reloadOnSignOut() {
  addEventListener("storage", (event) => {
    if (event.key === storageKey && event.newValue === null) location.reload();
  });
}
