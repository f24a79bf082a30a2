import { fromBinary } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { type SaveDocumentResponse, UploadDocumentResponseSchema } from "@repo/document_service_pb";
import { routeError } from "../store/failure";
import { getSessionHeaders } from "../store/link-session";
import { place, type Values } from "../store/places";
import { checkDigest, digestOf } from "../store/verify";
import type { Transfer } from "../ui/transfer";

const sliceBytes = 4 << 20;

/** Hashes a file a slice at a time, so that memory does not grow with it. */
export function hashFile(file: File, { signal, report }: Transfer): Promise<string> {
  async function* slices() {
    for (let at = 0; at < file.size; at += sliceBytes) {
      signal.throwIfAborted();
      report(at);
      yield new Uint8Array(await file.slice(at, at + sliceBytes).arrayBuffer());
    }
  }
  return digestOf(slices());
}

export interface Sending {
  file: File;
  sha256: string;
  /** The upload route's parameters. */
  parameters: Values;
}

/** Only XMLHttpRequest reports how much of a body has gone. The browser streams the file from its disk. */
export async function sendFile({ file, sha256, parameters }: Sending, { signal, report }: Transfer): Promise<SaveDocumentResponse> {
  const request = new XMLHttpRequest();
  request.open("POST", place("/v1/documents:upload", parameters));
  request.responseType = "arraybuffer";
  request.setRequestHeader("Accept", "application/proto");
  request.setRequestHeader("X-Content-Sha256", sha256);
  for (const [name, value] of Object.entries(getSessionHeaders())) request.setRequestHeader(name, value);
  request.upload.addEventListener("progress", (event) => report(event.loaded));
  signal.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.addEventListener("loadend", resolve);
    request.send(file);
  });
  if (request.status === 0) {
    const [what, code] = signal.aborted
      ? ["it was cancelled", Code.Canceled]
      : ["the connection broke, or the file has changed", Code.Unavailable];
    throw new ConnectError(`${what}; if every byte had gone, it may still commit`, code);
  }
  const body = request.response as ArrayBuffer;
  if (request.status !== 200) throw routeError(request.status, request.getResponseHeader("Content-Type"), body);
  const { answer } = fromBinary(UploadDocumentResponseSchema, new Uint8Array(body));
  if (answer.case !== "saved" && answer.case !== "replayed") throw new Error("the answer holds no receipt");
  checkDigest(file.name, sha256, answer.value.upload?.sha256 ?? "");
  return answer.value;
}
