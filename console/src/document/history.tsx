import { Link } from "react-router";
import { DocumentService } from "@repo/document_service_pb";
import { type Manifest, ValidationStatusSchema } from "@repo/manifest_pb";
import { documentPlace } from "../store/places";
import { Pages } from "../ui/pages";
import { Table } from "../ui/table";
import { Badge, ownerText, State, Time } from "../ui/text";
import { OperationLink } from "./overview";

export function HistoryTab({ manifest }: { manifest: Manifest }) {
  const { address, revision } = manifest.accession ?? {};
  return (
    <Pages method={DocumentService.method.listRevisions} input={{ address }}>
      {(page) => (
        <Table
          label="Revisions"
          rows={page.revisions}
          current={(r) => r.revision === revision}
          columns={{
            Revision: (r) => <Link to={documentPlace(address, { revision: r.revision })}>Revision {r.revision}</Link>,
            State: (r) =>
              r.tombstone ? (
                <>
                  <Badge tone="bad">tombstone</Badge> {r.tombstoneReason}
                </>
              ) : (
                <State of={ValidationStatusSchema} is={r.validationStatus} />
              ),
            Committed: (r) => <Time at={r.committedAt} />,
            Caller: (r) => r.caller,
            Owner: (r) => ownerText(r.owner),
            Operation: (r) => <OperationLink of={r} />,
            Changes: (r) =>
              r.revision === revision ? (
                <span className="quiet">shown</span>
              ) : (
                <Link className="button small" to={documentPlace(address, { revision, compare: r.revision })}>
                  Compare
                </Link>
              ),
          }}
        />
      )}
    </Pages>
  );
}
