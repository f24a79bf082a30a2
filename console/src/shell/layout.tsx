import { useMutation } from "@tanstack/react-query";
import { Activity, Archive, Building2, Files, HardDrive, Lock, LogOut, type LucideIcon, Search, Signpost, Upload } from "lucide-react";
import { useEffect, useRef } from "react";
import { Link, Outlet, useLocation } from "react-router";
import { place, useParameters } from "../store/places";
import { keepsHolds, signOut, useCaller } from "../store/session";
import { Failure } from "../ui/status";
import { Boundary } from "./boundary";
import { useShortcuts } from "./keys";
import { ThemeButton } from "./theme";

export function Brand() {
  return (
    <span className="brand">
      <img src="/console/icon.svg" alt="" /> Docket
    </span>
  );
}

/** The first path is where it leads, and it is the current one on the others too. */
function Item({ paths, icon: Icon, children }: { paths: [string, ...string[]]; icon: LucideIcon; children: string }) {
  const [{ pathname }, { account }] = [useLocation(), useParameters()];
  return (
    <Link to={place(paths[0], { account: paths[0] === "/" ? "" : account })} aria-current={paths.includes(pathname) ? "page" : undefined}>
      <Icon /> {children}
    </Link>
  );
}

export function Layout() {
  const [caller, { account }, { pathname, search }] = [useCaller(), useParameters(), useLocation()];
  const leave = useMutation({ mutationFn: signOut });
  const main = useRef<HTMLElement>(null);
  const shown = useRef(pathname);
  useShortcuts();
  useEffect(() => {
    if (shown.current === pathname) return;
    shown.current = pathname;
    main.current?.focus({ preventScroll: true });
    main.current?.querySelector<HTMLElement>("input[type=search]:invalid")?.focus();
    scrollTo(0, 0);
  }, [pathname]);
  return (
    <div className="shell">
      <a className="skip" href="#content">
        Skip to the content
      </a>
      <aside>
        <Brand />
        <nav aria-label="Repository">
          <Item paths={["/"]} icon={Building2}>
            Accounts
          </Item>
          <Item paths={["/look-up"]} icon={Signpost}>
            Look up
          </Item>
          {account && (
            <>
              <h2 title={account}>{account}</h2>
              <Item paths={["/documents", "/document"]} icon={Files}>
                Documents
              </Item>
              <Item paths={["/search"]} icon={Search}>
                Search
              </Item>
              <Item paths={["/archives", "/archive", "/entry"]} icon={Archive}>
                Archives
              </Item>
              <Item paths={["/upload"]} icon={Upload}>
                Upload
              </Item>
              <Item paths={["/jobs"]} icon={Activity}>
                Jobs
              </Item>
              {keepsHolds(caller) && (
                <Item paths={["/holds"]} icon={Lock}>
                  Holds
                </Item>
              )}
              <Item paths={["/account"]} icon={HardDrive}>
                Operations and drives
              </Item>
            </>
          )}
        </nav>
        <footer>
          <span title={caller.principal}>{caller.principal}</span>
          <ThemeButton />
          <button className="icon" aria-label="Sign out" title="Sign out" onClick={() => leave.mutate()}>
            <LogOut />
          </button>
        </footer>
      </aside>
      <main id="content" ref={main} tabIndex={-1}>
        {leave.isError && <Failure error={leave.error} title="You are still signed in" />}
        <Boundary key={pathname} at={search}>
          <Outlet />
        </Boundary>
      </main>
    </div>
  );
}
