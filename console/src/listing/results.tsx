import { useQuery } from "@tanstack/react-query";
import { Link, useLocation } from "react-router";
import type { NodeAddress } from "@repo/address_pb";
import { DocumentService } from "@repo/document_service_pb";
import type { ConceptEvidence, ListedDocument } from "@repo/listing_pb";
import { ValidationStatus } from "@repo/manifest_pb";
import { atIntake, documentPlace, useParameters } from "../store/places";
import { Pages } from "../ui/pages";
import { Loaded, Notice } from "../ui/status";
import { Table } from "../ui/table";
import { Badge, count, figure, Time } from "../ui/text";
import { listingOf } from "./query";

function Evidence({ of }: { of: ConceptEvidence }) {
  const unlisted = of.skippedMappingCount - of.skippedMappings.length;
  return (
    <Notice tone="info" title={`Matched against ${count(of.conceptCount, "concept")}`}>
      <p>Schemes consulted: {of.schemes.map((s) => `${s.schemeId} (${s.version ? `version ${s.version}` : "no version"})`).join(", ")}</p>
      {of.skippedMappings.map((m, i) => (
        <p key={i}>
          Not followed: <code>{`${m.source?.schemeId}:${m.source?.conceptId} ${m.relation} ${m.target}`}</code> ({m.reason})
        </p>
      ))}
      {unlisted > 0 && <p>{figure(unlisted)} more could not be followed.</p>}
    </Notice>
  );
}

const whereText = (at: NodeAddress | undefined) => (at && atIntake(at) ? at.graphAddressId : `${at?.graphId} / ${at?.graphAddressId}`);

/** A document of the account that is open, by the rest of its call number. */
export const shortCallNumber = (at: NodeAddress | undefined) => `${whereText(at)} / ${at?.docId}`;

export function Documents({ page }: { page: { documents: ListedDocument[]; conceptEvidence?: ConceptEvidence } }) {
  return (
    <>
      {page.conceptEvidence && <Evidence of={page.conceptEvidence} />}
      <Table
        label="Documents"
        rows={page.documents}
        empty="No document that you may read matches."
        columns={{
          Document: (d) => (
            <>
              <Link to={documentPlace(d.address)}>{d.address?.docId}</Link> {d.tombstone && <Badge tone="bad">tombstone</Badge>}
              {d.validationStatus === ValidationStatus.OPAQUE_ACCEPTED && <Badge tone="warn">opaque</Badge>}
            </>
          ),
          Title: (d) => (
            <>
              {d.lookup?.title}{" "}
              {d.lookup?.tags.slice(0, 5).map(({ concept }, i) => (
                <Badge key={i} tone="info">
                  {concept?.conceptId ?? ""}
                </Badge>
              ))}
            </>
          ),
          Type: (d) => d.lookup?.documentType || d.lookup?.sourceMimeType,
          Where: (d) => whereText(d.address),
          Revision: (d) => d.revision,
          Committed: (d) => <Time at={d.committedAt} />,
        }}
      />
    </>
  );
}

/** Lists what the page's address asks for. Asking again lists it again. */
export function Results() {
  const [{ params }, { key }] = [useParameters(), useLocation()];
  const listing = useQuery({ queryKey: ["listing", params.toString()], queryFn: () => listingOf(params), staleTime: Infinity });
  return (
    <Loaded query={listing}>
      {({ request, problems }) =>
        problems.length > 0 ? (
          <Notice tone="bad" title="This query was not sent">
            {problems.map((problem, i) => (
              <p key={i}>{problem}</p>
            ))}
          </Notice>
        ) : (
          <Pages key={key} method={DocumentService.method.listDocuments} input={request}>
            {(page) => <Documents page={page} />}
          </Pages>
        )
      }
    </Loaded>
  );
}
