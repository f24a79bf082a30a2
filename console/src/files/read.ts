import { Code, ConnectError } from "@connectrpc/connect";
import { queryOptions } from "@tanstack/react-query";
import { storedBytes } from "../store/gateway";
import { checkDigest, digestOf, join } from "../store/verify";
import type { Range, StoredFile } from "./stored";

/** How a read was checked: a whole file is hashed again here, and a range is as good as the store says. */
export type Check = "whole" | "range" | "unverified";

/** Hands each chunk on as it comes. They count only once it has returned. */
export async function readFile(
  file: StoredFile,
  range: Range | undefined,
  signal: AbortSignal,
  each: (chunk: Uint8Array) => void,
): Promise<Check> {
  let [promised, verified, received] = [-1n, false, 0n];
  async function* chunks() {
    for await (const { frame } of file.frames(range, signal)) {
      if (frame.case === "header") [promised, verified] = [frame.value.length, frame.value.verified];
      if (frame.case !== "data") continue;
      received += BigInt(frame.value.length);
      yield frame.value;
    }
  }
  const digest = await digestOf(chunks(), each);
  if (received !== promised) throw new ConnectError(`the read ended after ${received} bytes`, Code.DataLoss);
  if (range && received < file.size) return verified ? "range" : "unverified";
  checkDigest(file.name, digest, file.sha256);
  return "whole";
}

export function bytesQuery(file: StoredFile, range?: Range) {
  return queryOptions({
    queryKey: ["bytes", file.url, String(range?.offset), String(range?.length)],
    ...storedBytes,
    async queryFn({ signal }) {
      const chunks: Uint8Array[] = [];
      const check = await readFile(file, range, signal, (chunk) => chunks.push(chunk));
      return { bytes: await join(chunks), check };
    },
  });
}
