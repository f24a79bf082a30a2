import { Code, ConnectError } from "@connectrpc/connect";
import { createSHA256 } from "hash-wasm";

/** Hashes bytes as they pass, and keeps none. */
export async function digestOf(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  each?: (chunk: Uint8Array) => void,
): Promise<string> {
  const hash = await createSHA256();
  for await (const chunk of chunks) {
    hash.update(chunk);
    each?.(chunk);
  }
  return hash.digest("hex");
}

export function checkDigest(what: string, found: string, stored: string) {
  if (found !== stored) throw new ConnectError(`${what} hashes to ${found} here, and not to the stored SHA-256 ${stored}`, Code.DataLoss);
}

export async function join(chunks: Uint8Array[]): Promise<Uint8Array<ArrayBuffer>> {
  return new Uint8Array(await blobOf(chunks).arrayBuffer());
}

/** No chunk here is in shared memory, which is all that a Blob refuses. */
export const blobOf = (chunks: Uint8Array[]) => new Blob(chunks as Uint8Array<ArrayBuffer>[]);
