import { useMutation } from "@tanstack/react-query";
import { Download as DownloadIcon } from "lucide-react";
import { authorizeDownload } from "../store/session";
import { blobOf } from "../store/verify";
import { Failure } from "../ui/status";
import { Badge } from "../ui/text";
import { Progress, type Transfer, useTransfer } from "../ui/transfer";
import { readFile } from "./read";
import type { StoredFile } from "./stored";

/** A browser holds a file in memory until it has passed its digest. A larger one streams to disk from the download route. */
const maxCheckedBytes = 256n << 20n;

function startDownload(href: string, fileName: string) {
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
}

async function save(file: StoredFile, { signal, report }: Transfer) {
  const chunks: Uint8Array[] = [];
  let done = 0;
  await readFile(file, undefined, signal, (chunk) => {
    chunks.push(chunk);
    report((done += chunk.length));
  });
  // Under its own media type, the address of a stored page would be one that runs.
  const href = URL.createObjectURL(new Blob([blobOf(chunks)], { type: "application/octet-stream" }));
  startDownload(href, file.name);
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function StreamedDownload({ file }: { file: StoredFile }) {
  const download = useMutation({ mutationFn: async () => startDownload(await authorizeDownload(file.url), file.name) });
  return (
    <>
      {download.isError && <Failure error={download.error} title="Nothing was saved" />}
      <button title="The store verifies each piece before it sends it" onClick={() => download.mutate()}>
        <DownloadIcon /> Download
      </button>
    </>
  );
}

export function Download({ file }: { file: StoredFile }) {
  const transfer = useTransfer(save);
  if (file.size > maxCheckedBytes) return <StreamedDownload file={file} />;
  const cancel = () => {
    transfer.cancel();
    transfer.reset();
  };
  return (
    <>
      {transfer.isError && <Failure error={transfer.error} title="Nothing was saved" />}
      {transfer.isSuccess && <Badge tone="good">saved, SHA-256 matches</Badge>}
      {transfer.isPending && <Progress label="Reading" done={transfer.done} total={Number(file.size)} />}
      <button onClick={transfer.isPending ? cancel : () => transfer.mutate(file)}>
        {transfer.isPending ? (
          "Cancel"
        ) : (
          <>
            <DownloadIcon /> Download
          </>
        )}
      </button>
    </>
  );
}
