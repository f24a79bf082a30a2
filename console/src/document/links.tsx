import { useState } from "react";
import { Link } from "react-router";
import { DocumentService } from "@repo/document_service_pb";
import { DynamicTargetSchema, LinkTargetStateSchema, type Link as StoredLink } from "@repo/links_pb";
import type { Manifest } from "@repo/manifest_pb";
import { flatten } from "../decode/flatten";
import { Lines } from "../decode/lines";
import { Documents, shortCallNumber } from "../listing/results";
import { callNumber, documentPlace } from "../store/places";
import { Section } from "../ui/page";
import { Pages } from "../ui/pages";
import { Empty } from "../ui/status";
import { Table } from "../ui/table";
import { Outside, State } from "../ui/text";

const fieldOf = ({ fieldPath, ordinal }: { fieldPath: string; ordinal: number }) => (
  <code>{ordinal > 0 ? `${fieldPath}[${ordinal}]` : fieldPath}</code>
);

function Target({ link, resolve }: { link: StoredLink; resolve: () => void }) {
  const target = link.link?.target;
  if (target?.case === "staticTarget") {
    const { address, revision } = target.value;
    return (
      <>
        <Link to={documentPlace(address, { revision })}>{callNumber(address)}</Link> {revision > 0n && `pinned to revision ${revision} `}
        <State of={LinkTargetStateSchema} is={link.targetState} />
      </>
    );
  }
  const conditions = target?.value ? flatten(DynamicTargetSchema, target.value).lines : [];
  return (
    <div className="stack">
      {conditions.length > 0 ? <Lines all={conditions} /> : "Every document of the account"}
      <button className="small" onClick={resolve}>
        Resolve dynamic target
      </button>
    </div>
  );
}

export function LinksTab({ manifest }: { manifest: Manifest }) {
  const { address, revision, tombstone } = manifest.accession ?? {};
  const [resolved, resolve] = useState<StoredLink>();
  return (
    <>
      <Section title={`Links in revision ${revision}`}>
        {tombstone ? (
          <Empty>A tombstone has no links.</Empty>
        ) : (
          <Pages method={DocumentService.method.listLinks} input={{ address, revision }}>
            {(page) => (
              <Table
                label="Links"
                rows={page.links}
                empty="This revision links to nothing."
                columns={{
                  Field: fieldOf,
                  Relation: (l) => <Outside to={l.relation} />,
                  Label: (l) => l.link?.label,
                  Target: (l) => <Target link={l} resolve={() => resolve(l)} />,
                }}
              />
            )}
          </Pages>
        )}
      </Section>
      {resolved && (
        <Section title={`What ${resolved.link?.label ? `"${resolved.link.label}"` : resolved.fieldPath} finds now`}>
          <Pages
            method={DocumentService.method.resolveLink}
            input={{ address, revision, fieldPath: resolved.fieldPath, ordinal: resolved.ordinal, pageSize: 25 }}
          >
            {(page) => <Documents page={page} />}
          </Pages>
        </Section>
      )}
      <Section title="Backlinks">
        <Pages method={DocumentService.method.listBacklinks} input={{ address, pageSize: 25 }}>
          {(page) => (
            <Table
              label="Backlinks"
              rows={page.backlinks}
              empty="No document that you may read links here."
              columns={{
                From: (b) => <Link to={documentPlace(b.source)}>{shortCallNumber(b.source)}</Link>,
                "Its revision": (b) => b.sourceRevision,
                Field: fieldOf,
                Relation: (b) => <Outside to={b.relation} />,
                Pins: (b) => (b.pinnedRevision > 0n ? `revision ${b.pinnedRevision}` : "no revision"),
              }}
            />
          )}
        </Pages>
      </Section>
    </>
  );
}
