import { toJson } from "@bufbuild/protobuf";
import { useQuery } from "@connectrpc/connect-query";
import { useState } from "react";
import { Link } from "react-router";
import { type Hold, LifecycleService } from "@docket/lifecycle_service_pb";
import type { NodeAddress } from "@repo/address_pb";
import type { ListDocumentsRequest } from "@repo/document_service_pb";
import { DocumentFilterSchema } from "@repo/listing_pb";
import { shortCallNumber } from "../listing/results";
import { documentPlace, place, useParameters } from "../store/places";
import { keepsHolds, useCaller } from "../store/session";
import { Field } from "../ui/form";
import { Page } from "../ui/page";
import { Pages } from "../ui/pages";
import { Table } from "../ui/table";
import { Badge, Time } from "../ui/text";

const { listHolds } = LifecycleService.method;

/** Marks a document that is on hold, for those who may know. */
export function HoldMark({ address }: { address: NodeAddress }) {
  const { data } = useQuery(listHolds, { accountId: address.accountId, address }, { enabled: keepsHolds(useCaller()) });
  return data && data.holds.length > 0 && <Badge tone="warn">{`on hold: ${data.holds.map((hold) => hold.name).join(", ")}`}</Badge>;
}

/** Returns a rule's scope and filter as text, with the API's field names. */
function formatRule({ graphId, graphAddressId, filter }: ListDocumentsRequest): string {
  const scope = graphId ? [graphId, graphAddressId].filter(Boolean).join("/") : "the account";
  const fields = filter ? toJson(DocumentFilterSchema, filter, { useProtoFieldName: true }) : null;
  const conditions = Object.entries(fields ?? {}).map(([name, value]) => `${name} ${JSON.stringify(value)}`);
  return conditions.length > 0 ? `documents in ${scope} that have or had ${conditions.join(", ")}` : `every document in ${scope}`;
}

function HoldTarget({ account, hold }: { account: string; hold: Hold }) {
  if (hold.matching) return formatRule(hold.matching);
  if (hold.address) return <Link to={documentPlace(hold.address)}>{shortCallNumber(hold.address)}</Link>;
  return <Link to={place("/archive", { account, archive: hold.archive })}>the archive {hold.archive}</Link>;
}

export function HoldsScreen() {
  const { account } = useParameters();
  const [includeReleased, setIncludeReleased] = useState(false);
  return (
    <Page
      title="Holds"
      about="A hold blocks a purge until it is released. It does not block a delete."
      actions={
        <Field label="Include released" type="checkbox" checked={includeReleased} onChange={() => setIncludeReleased(!includeReleased)} />
      }
    >
      <Pages method={listHolds} input={{ accountId: account, includeReleased }}>
        {(page) => (
          <Table
            label="Holds"
            rows={page.holds}
            empty={
              <>
                Nothing is on hold. <code>docket hold add</code> places one.
              </>
            }
            columns={{
              On: (h) => <HoldTarget account={account} hold={h} />,
              Name: (h) => h.name,
              Reason: (h) => h.reason,
              Placed: (h) => (
                <>
                  <Time at={h.placedAt} /> by {h.placedBy}
                </>
              ),
              Released: (h) =>
                h.releasedAt ? (
                  <>
                    <Time at={h.releasedAt} /> by {h.releasedBy}
                  </>
                ) : (
                  <Badge tone="warn">in force</Badge>
                ),
            }}
          />
        )}
      </Pages>
    </Page>
  );
}
