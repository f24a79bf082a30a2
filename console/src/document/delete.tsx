import { Code, ConnectError } from "@connectrpc/connect";
import { useMutation } from "@tanstack/react-query";
import { Trash2 } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { useNavigate } from "react-router";
import { Reason } from "@repo/error_pb";
import type { Accession } from "@repo/manifest_pb";
import { itemOf } from "../store/failure";
import { documents, queries } from "../store/gateway";
import { atIntake, callNumber, documentPlace } from "../store/places";
import { Field } from "../ui/form";
import { Failure } from "../ui/status";
import { Facts } from "../ui/table";

/** What a person is asked to confirm. It stays as it was when the question was put. */
interface Question {
  accession: Accession;
  operationId: string;
}

function Confirmation({ accession: { address, revision, owner }, operationId, close }: Question & { close: () => void }) {
  const [dialog, navigate] = [useRef<HTMLDialogElement>(null), useNavigate()];
  const [reason, setReason] = useState("");
  const showNewest = async () => {
    close();
    await navigate(documentPlace(address));
    await queries.invalidateQueries();
  };
  // At intake the datasource deletes, though a step may have saved last.
  const deleter = address && atIntake(address) && owner?.owner.case === "step" ? undefined : owner;
  const send = useMutation({
    mutationFn: () => documents.deleteDocument({ operationId, address, expectedRevision: revision, owner: deleter, reason }),
    onSuccess: showNewest,
  });
  useEffect(() => dialog.current?.showModal(), [dialog]);
  const stale = itemOf(send.error)?.reason === Reason.REVISION_CONFLICT;
  // Another reason would be another request, which a send that may have been recorded must not become.
  const settled = send.isIdle || ConnectError.from(send.error).code === Code.InvalidArgument;
  return (
    <dialog ref={dialog} aria-labelledby="delete-title" onClose={close} onCancel={(event) => send.isPending && event.preventDefault()}>
      <h2 id="delete-title">Delete this document?</h2>
      <p>A tombstone becomes its newest revision. Earlier revisions keep their bytes.</p>
      <Facts
        of={{
          "Call number": <code>{callNumber(address)}</code>,
          Replaces: `revision ${revision}`,
          "Operation id": <code>{operationId}</code>,
        }}
      />
      <Field label="Reason (optional)" value={reason} disabled={!settled} onChange={(event) => setReason(event.target.value)} />
      {send.isError && (
        <Failure error={send.error} title={stale ? "The document has changed, and was not deleted" : "The delete was not confirmed"} />
      )}
      <div className="row end">
        <button disabled={send.isPending} onClick={() => dialog.current?.close()}>
          Cancel
        </button>
        {stale ? (
          <button key="reload" className="primary" onClick={() => void showNewest()}>
            Reload
          </button>
        ) : (
          <button key="send" className="danger" disabled={send.isPending} onClick={() => send.mutate()}>
            {send.isError ? "Send again" : "Delete"}
          </button>
        )}
      </div>
    </dialog>
  );
}

export function DeleteButton({ accession }: { accession: Accession }) {
  const [question, setQuestion] = useState<Question>();
  return (
    <>
      <button onClick={() => setQuestion({ accession, operationId: crypto.randomUUID() })}>
        <Trash2 /> Delete
      </button>
      {question && <Confirmation {...question} close={() => setQuestion(undefined)} />}
    </>
  );
}
