import { Code, ConnectError } from "@connectrpc/connect";
import type { UseQueryResult } from "@tanstack/react-query";
import { LoaderCircle } from "lucide-react";
import type { ReactNode } from "react";
import { ReasonSchema, type Violation } from "@repo/error_pb";
import { codeName, itemOf } from "../store/failure";
import { Table } from "./table";
import { nameOf, type Tone } from "./text";

export function Notice({ tone, title, children }: { tone: Tone; title?: ReactNode; children?: ReactNode }) {
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {title && <strong>{title}</strong>}
      {children}
    </div>
  );
}

export const Empty = ({ children }: { children: ReactNode }) => <p className="empty">{children}</p>;

export function Loading() {
  return (
    <output className="empty loading">
      <LoaderCircle /> Loading…
    </output>
  );
}

function Violations({ all }: { all: Violation[] }) {
  if (all.length === 0) return null;
  return (
    <Table
      label="Violations"
      rows={all}
      columns={{ Rule: (v) => <code>{v.ruleId}</code>, Field: (v) => <code>{v.fieldPath}</code>, Message: (v) => v.message }}
    />
  );
}

export function Failure({ error, title = "This could not be read", children }: { error: unknown; title?: string; children?: ReactNode }) {
  const { code, rawMessage } = ConnectError.from(error);
  const item = itemOf(error);
  const names = new Set([code === Code.Unknown ? "" : codeName(code), nameOf(ReasonSchema, item?.reason ?? 0)]);
  return (
    <Notice tone="bad" title={title}>
      <p>
        <code>{[...names].filter(Boolean).join(" · ")}</code> {rawMessage}
      </p>
      <Violations all={item?.violations ?? []} />
      {children}
    </Notice>
  );
}

/** Shows a query's data, or that it is under way, or why it failed. */
export function Loaded<T>({ query, failure, children }: { query: UseQueryResult<T>; failure?: string; children: (data: T) => ReactNode }) {
  if (query.isPending || (query.isError && query.isFetching)) return <Loading />;
  if (query.isError) {
    return (
      <Failure error={query.error} title={failure}>
        <button onClick={() => void query.refetch()}>Try again</button>
      </Failure>
    );
  }
  return children(query.data);
}
