import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import type { WriteStamp } from "@repo/address_pb";
import { AccessSchema, type Document } from "@repo/document_pb";
import { type Accession, DocumentPart, type Manifest, PartStateSchema, ValidationStatusSchema } from "@repo/manifest_pb";
import { LongText } from "../decode/lines";
import { findPart, hasContent, partName, partQuery } from "../decode/part";
import { documentPlace, isEntry, operationPlace } from "../store/places";
import { Section } from "../ui/page";
import { Empty, Loaded } from "../ui/status";
import { Facts, Table } from "../ui/table";
import { Digest, nameOf, Outside, ownerText, size, State, Time } from "../ui/text";

export function OperationLink({ of }: { of: Accession | undefined }) {
  return (
    of && (
      <Link to={operationPlace(of.address?.accountId, of.operationId)}>
        <code>{of.operationId}</code>
      </Link>
    )
  );
}

export function WrittenIn({ stamp, accession }: { stamp: WriteStamp | undefined; accession: Accession | undefined }) {
  return (
    <Link to={documentPlace(stamp?.address ?? accession?.address, { revision: stamp?.revision })}>
      revision {stamp?.revision} {stamp?.address && `at ${stamp.address.graphAddressId}`}
    </Link>
  );
}

function Description({ core: { searchMetadata: fields, ownership }, entry }: { core: Document; entry: boolean }) {
  const metadata = Object.entries(fields?.metadata ?? {}).map(([key, value]) => `${key}: ${value}`);
  const rules = ownership?.accessRules.map((rule) => `${rule.identity}: ${nameOf(AccessSchema, rule.access)}`) ?? [];
  return (
    <Facts
      of={{
        Title: fields?.title,
        Type: fields?.documentType,
        Author: fields?.author,
        Category: fields?.category,
        Language: fields?.language,
        "Media type": fields?.sourceMimeType,
        Source: fields?.sourceUri && <Outside to={fields.sourceUri} />,
        Expires: fields?.expiryDate && <Time at={fields.expiryDate} />,
        Metadata: metadata.length > 0 && <LongText text={metadata.join("\n")} />,
        Access: entry ? "as its archive's rules say" : <LongText text={rules.join("\n") || "the operator alone"} />,
      }}
    />
  );
}

export function OverviewTab({ manifest }: { manifest: Manifest }) {
  const { accession, validation } = manifest;
  const core = useQuery(partQuery(manifest, findPart(manifest, DocumentPart.CORE)));
  const entry = manifest.accession?.address !== undefined && isEntry(manifest.accession.address);
  const opaque = manifest.parts.flatMap((part) => part.opaqueValues);
  return (
    <>
      <div className="split">
        <Section title="Description">
          <Loaded query={core}>
            {(part) => (part ? <Description core={part.content} entry={entry} /> : <Empty>This revision has no content.</Empty>)}
          </Loaded>
        </Section>
        <Section title="Accession">
          <Facts
            of={{
              Committed: <Time at={accession?.committedAt} />,
              Caller: accession?.caller,
              Owner: ownerText(accession?.owner),
              Operation: <OperationLink of={accession} />,
              "Writer grant": accession?.writerGrantId && <code>{accession.writerGrantId}</code>,
              "Deleted because": accession?.tombstoneReason,
            }}
          />
        </Section>
      </div>
      <Section title="Parts">
        <Table
          label="Parts"
          rows={manifest.parts}
          empty="This revision has no parts."
          columns={{
            Part: (p) =>
              hasContent(p) ? (
                <Link to={documentPlace(accession?.address, { revision: accession?.revision, tab: "content", part: partName(p) })}>
                  {partName(p)}
                </Link>
              ) : (
                partName(p)
              ),
            State: (p) => (
              <>
                <State of={PartStateSchema} is={p.state} /> {p.deletedReason}
              </>
            ),
            Size: (p) => size(p.sizeBytes),
            "SHA-256": (p) => <Digest hex={p.sha256} />,
            "Written in": (p) => <WrittenIn stamp={p.written} accession={accession} />,
            Owner: (p) => ownerText(p.written?.owner),
          }}
        />
      </Section>
      <Section title="Validation" actions={<State of={ValidationStatusSchema} is={validation?.status} />}>
        <Table
          label="Schemas"
          rows={validation?.schemas ?? []}
          empty="No content of this revision needed a schema."
          columns={{ Type: (s) => <code>{s.typeName}</code>, "Retained schema": (s) => <Digest hex={s.descriptorSha256} /> }}
        />
        {opaque.length > 0 && (
          <Table
            label="Opaque values"
            rows={opaque}
            columns={{
              "Stored without decoding": (v) => <code>{v.fieldPath}</code>,
              Type: (v) => <code>{v.typeUrl}</code>,
              Size: (v) => size(v.sizeBytes),
              "SHA-256": (v) => <Digest hex={v.sha256} />,
            }}
          />
        )}
      </Section>
    </>
  );
}
