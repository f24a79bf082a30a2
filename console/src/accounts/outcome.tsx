import { useQuery } from "@connectrpc/connect-query";
import { Link } from "react-router";
import { type Committed, DocumentService, type GetOperationOutcomeResponse } from "@repo/document_service_pb";
import { errorOf } from "../store/failure";
import { callNumber, documentPlace, place } from "../store/places";
import { Failure, Loaded, Notice } from "../ui/status";
import { Facts } from "../ui/table";
import { Badge, Outside, Time } from "../ui/text";

/** Says what a committed operation did. */
export function Result({ accession, unchanged }: Pick<Committed, "accession" | "unchanged">) {
  let result = accession?.previousRevision ? `A replacement of revision ${accession.previousRevision}.` : "A new document.";
  if (unchanged) result = "Unchanged: the save matched an existing revision, and wrote no new one.";
  return (
    <p>
      {result} {accession?.tombstone && <Badge tone="bad">tombstone</Badge>}{" "}
      <Link to={documentPlace(accession?.address, { revision: accession?.revision })}>Open revision {accession?.revision}</Link>
    </p>
  );
}

export function Workflow({ of }: { of: { workflowId: string; workflowUrl: string } }) {
  const id = <code>{of.workflowId}</code>;
  return of.workflowUrl ? <Outside to={of.workflowUrl}>{id} in Temporal</Outside> : id;
}

function Answer({ outcome, askAgain }: Pick<GetOperationOutcomeResponse, "outcome"> & { askAgain: () => void }) {
  switch (outcome.case) {
    case "committed":
      return (
        <Notice tone="good" title="Committed">
          <Result {...outcome.value} />
        </Notice>
      );
    case "rejected":
      return (
        <Failure error={errorOf(outcome.value)} title="Committed as a rejection">
          <p>The save will not commit under this operation id.</p>
        </Failure>
      );
    default:
      return (
        <Notice tone="warn" title="No outcome">
          <p>Nothing terminal is recorded. An outstanding request may still commit later, and a mistyped id looks the same.</p>
          {outcome.value?.pending && <p>An attempt is staged now.</p>}
          {outcome.value?.withdrawn && <p>The last attempt was withdrawn: {outcome.value.withdrawn.message}</p>}
          <button onClick={askAgain}>Ask again</button>
        </Notice>
      );
  }
}

export function Outcome({ account, operationId }: { account: string; operationId: string }) {
  const query = useQuery(DocumentService.method.getOperationOutcome, { accountId: account, operationId }, { gcTime: 0 });
  return (
    <Loaded query={query} failure="The lookup could not answer">
      {(reply) => {
        const accession = reply.outcome.case === "committed" ? reply.outcome.value.accession : undefined;
        return (
          <>
            <Answer outcome={reply.outcome} askAgain={() => void query.refetch()} />
            {reply.outcome.case === "notRecorded" && !reply.address && (
              <p className="quiet">
                A job has no outcome here. <Link to={place("/jobs", { account, job: operationId })}>Look for a job of this id</Link>
              </p>
            )}
            <Facts
              of={{
                "Call number": reply.address && <code>{callNumber(reply.address)}</code>,
                "Revision's time": accession && <Time at={accession.committedAt} />,
                "Revision's caller": accession?.caller,
                Workflow: reply.workflowId && <Workflow of={reply} />,
              }}
            />
          </>
        );
      }}
    </Loaded>
  );
}
