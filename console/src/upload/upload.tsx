import { useQuery } from "@connectrpc/connect-query";
import { useState } from "react";
import { Link } from "react-router";
import { DriveService } from "@repo/drive_service_pb";
import { Reason } from "@repo/error_pb";
import { Result } from "../accounts/outcome";
import { useManifest } from "../document/manifest";
import { itemOf } from "../store/failure";
import { intake, operationPlace, useParameters } from "../store/places";
import { useCaller, writerScopes } from "../store/session";
import { Choice, Field } from "../ui/form";
import { Page } from "../ui/page";
import { Failure, Notice } from "../ui/status";
import { Facts } from "../ui/table";
import { CopyButton, Digest } from "../ui/text";
import { Progress, useTransfer } from "../ui/transfer";
import { Coverage } from "./coverage";
import { Drop } from "./drop";
import { hashFile, sendFile } from "./send";

const labels = {
  doc_id: "Document id",
  datasource_id: "Datasource",
  connector_id: "Connector",
  title: "Title",
  document_type: "Type",
  expiry_date: "Expires",
};

type Fields = Record<keyof typeof labels | "drive", string>;

/** The revision that an upload replaces: 0 for none, and undefined until that is known. */
function useExpected(account: string, { datasource_id, doc_id }: Fields) {
  const head = useManifest(doc_id && datasource_id ? intake(account, datasource_id, doc_id) : undefined, 0n);
  const missing = itemOf(head.error)?.reason === Reason.NOT_FOUND;
  const expected = missing ? 0n : head.data?.accession?.revision;
  return { expected: head.isFetching ? undefined : expected, error: missing ? null : head.error, reload: () => void head.refetch() };
}

export function UploadScreen() {
  const { account } = useParameters();
  const [scope] = writerScopes(useCaller(), account);
  const blank = { doc_id: "", title: "", document_type: "", expiry_date: "", drive: "" };
  const [fields, setFields] = useState<Fields>({
    ...blank,
    datasource_id: scope?.datasourceId ?? "files",
    connector_id: scope?.connectorId ?? "",
  });
  const [operationId, setOperationId] = useState(() => crypto.randomUUID());
  const [hash, send, head] = [useTransfer(hashFile), useTransfer(sendFile), useExpected(account, fields)];
  const drives = useQuery(DriveService.method.listDrives, { accountId: account }).data?.drives ?? [];
  const [file, sha256, expected] = [hash.variables, hash.data, head.expected];

  // Any change makes it another request, which takes another id. Sending the same one again keeps its id.
  const change = (some: Partial<Fields>) => {
    if (!send.isIdle) head.reload();
    setFields({ ...fields, ...some });
    setOperationId(crypto.randomUUID());
    send.reset();
  };
  const choose = (chosen: File) => {
    change(fields.doc_id === "" || fields.doc_id === file?.name || send.isSuccess ? { doc_id: chosen.name } : {});
    hash.mutate(chosen);
  };
  const parameters = { ...fields, account_id: account, operation_id: operationId, filename: file?.name, expected_revision: expected };
  const stale = itemOf(send.error)?.reason === Reason.REVISION_CONFLICT;
  const ready = file && sha256 && expected !== undefined && !send.isPending && !send.isSuccess && !stale;
  return (
    <Page title="Upload" about="The file is hashed here, and the store refuses bytes that do not match.">
      <Drop file={file} disabled={send.isPending} choose={choose} />
      <form
        className="panel stack"
        aria-label="Upload"
        onSubmit={(event) => {
          event.preventDefault();
          if (ready) send.mutate({ file, sha256, parameters });
        }}
      >
        <fieldset className="fields" disabled={send.isPending}>
          {(Object.keys(labels) as (keyof typeof labels)[]).map((name) => (
            <Field
              key={name}
              label={labels[name]}
              type={name === "expiry_date" ? "date" : "text"}
              value={fields[name]}
              onChange={(event) => change({ [name]: event.target.value })}
            />
          ))}
          <Choice
            label="Drive"
            value={fields.drive}
            options={[["", "The default"], ...drives.map(({ name }): [string, string] => [name, name])]}
            onChange={(event) => change({ drive: event.target.value })}
          />
        </fieldset>
        <Coverage account={account} datasourceId={fields.datasource_id} connectorId={fields.connector_id} creates={!expected} />
        <Facts
          of={{
            "Operation id": (
              <>
                <code>{operationId}</code> <CopyButton text={operationId} what="the operation id" />
              </>
            ),
            "SHA-256": sha256 && <Digest hex={sha256} whole />,
            Effect:
              expected !== undefined &&
              (expected > 0n ? `Replaces revision ${expected}, and keeps its access rules` : "Creates a document"),
          }}
        />
        {file && hash.isPending && <Progress label="Hashing" done={hash.done} total={file.size} />}
        {file && send.isPending && <Progress label="Stay on this page. Sent" done={send.done} total={file.size} />}
        {hash.isError && <Failure error={hash.error} title="The file could not be read" />}
        {head.error && (
          <Failure error={head.error} title="The document could not be looked up">
            <button type="button" onClick={head.reload}>
              Try again
            </button>
          </Failure>
        )}
        {send.isError && (
          <Failure error={send.error} title={stale ? "The document has changed, and nothing was saved" : "The upload was not confirmed"}>
            {stale && (
              <button type="button" onClick={() => change({})}>
                Reload
              </button>
            )}
          </Failure>
        )}
        {send.data && (
          <Notice tone="good" title={send.data.replayed ? "Saved by an earlier send" : "Saved"}>
            <Result {...send.data} />
          </Notice>
        )}
        <div className="row">
          <button className="primary" disabled={!ready}>
            {send.isError && !stale ? "Send again" : "Upload"}
          </button>
          {send.isPending && (
            <button type="button" onClick={send.cancel}>
              Cancel
            </button>
          )}
          {(send.isError || send.isSuccess) && <Link to={operationPlace(account, operationId)}>Inspect the operation</Link>}
        </div>
      </form>
    </Page>
  );
}
