import type { UseQueryResult } from "@tanstack/react-query";
import { ArrowLeftRight, X } from "lucide-react";
import { Link } from "react-router";
import type { Manifest, PartEntry } from "@repo/manifest_pb";
import type { Line } from "../decode/flatten";
import { useManifest } from "../document/manifest";
import { documentPlace, revisionOf, useParameters } from "../store/places";
import { QueryField, QueryForm } from "../ui/form";
import { Section } from "../ui/page";
import { Loaded, Notice } from "../ui/status";
import { Table } from "../ui/table";
import { Badge, size } from "../ui/text";
import { compareParts } from "./changes";
import { Diff } from "./diff";
import { type Side, useSide } from "./sides";

interface Props<T> {
  title: string;
  sides: [Side, Side];
  read: (side: Side) => UseQueryResult<T>;
  lines: (data: T) => Line[];
}

function Compared<T>({ title, sides: [from, to], read, lines }: Props<T>) {
  return (
    <Section title={title}>
      <Loaded query={read(from)} failure={`Revision ${from.revision} could not be read`}>
        {(before) => (
          <Loaded query={read(to)} failure={`Revision ${to.revision} could not be read`}>
            {(after) => <Diff before={lines(before)} after={lines(after)} />}
          </Loaded>
        )}
      </Loaded>
    </Section>
  );
}

const summary = (entry: PartEntry | undefined) =>
  entry && (
    <>
      {size(entry.sizeBytes)} <code className="quiet">{entry.sha256.slice(0, 12)}</code>
    </>
  );

function Comparison({ from, to }: { from: Manifest; to: Manifest }) {
  const sides: [Side, Side] = [useSide(from), useSide(to)];
  return (
    <>
      <Section title="Parts">
        <Table
          label="Parts"
          rows={compareParts(from.parts, to.parts)}
          empty="Neither revision has any."
          columns={{
            Part: (row) => <code>{row.name}</code>,
            Change: (row) => (
              <>
                <Badge>{row.change}</Badge> {row.columns.join(", ")}
              </>
            ),
            [`Revision ${sides[0].revision}`]: (row) => summary(row.before),
            [`Revision ${sides[1].revision}`]: (row) => summary(row.after),
          }}
        />
      </Section>
      <Compared title="Search metadata" sides={sides} read={(side) => side.core} lines={(core) => core.metadata} />
      <Compared title="Concept tags" sides={sides} read={(side) => side.core} lines={(core) => core.tags} />
      <Compared title="Outbound links" sides={sides} read={(side) => side.links} lines={(links) => links} />
      <Compared title="CORE" sides={sides} read={(side) => side.core} lines={(core) => core.lines} />
      <Compared title="PARSED" sides={sides} read={(side) => side.parsed} lines={(parsed) => parsed.lines} />
    </>
  );
}

function Against({ shown, other }: { shown: Manifest; other: bigint }) {
  const query = useManifest(shown.accession?.address, other);
  return (
    <Loaded query={query} failure={`Revision ${other} could not be read`}>
      {(from) => <Comparison from={from} to={shown} />}
    </Loaded>
  );
}

export function CompareTab({ manifest }: { manifest: Manifest }) {
  const { address, revision } = manifest.accession ?? {};
  const asked = useParameters().get("compare");
  const other = revisionOf(asked);
  const comparing = other && other !== revision ? other : undefined;
  return (
    <>
      <QueryForm label="Compare" keep={{ graph: address?.graphId, node: address?.graphAddressId, doc: address?.docId, revision }}>
        <QueryField label={`Compare revision ${revision} with`} name="compare" inputMode="numeric" required />
        <button>Compare</button>
        {comparing !== undefined && (
          <>
            <Link className="button" to={documentPlace(address, { revision: comparing, compare: revision })}>
              <ArrowLeftRight /> Swap
            </Link>
            <Link className="button" to={documentPlace(address, { revision, tab: "history" })}>
              <X /> Close
            </Link>
            <p className="legend">
              <del>revision {comparing}</del> <ins>revision {revision}</ins>
            </p>
          </>
        )}
      </QueryForm>
      {other === undefined && <Notice tone="bad" title={`compare: "${asked}" is not a revision number`} />}
      {other === revision && <Notice tone="bad" title={`compare: ${asked} is the revision that is shown`} />}
      {comparing !== undefined && <Against key={comparing} shown={manifest} other={comparing} />}
    </>
  );
}
