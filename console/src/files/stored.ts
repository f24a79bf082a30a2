import type { EntryInfo, Rendition } from "@archive/entry_pb";
import type { Blob as Description } from "@repo/document_pb";
import type { Accession, BlobEntry } from "@repo/manifest_pb";
import { archives, documents } from "../store/gateway";
import { place } from "../store/places";

export interface Range {
  offset: bigint;
  length: bigint;
}

type Frame = { case: "header"; value: { length: bigint; verified: boolean } } | { case: "data"; value: Uint8Array } | { case: undefined };

/** A document's raw file or an entry's rendition, at one revision. */
export interface StoredFile {
  name: string;
  mediaType: string;
  schemaSubject: string;
  size: bigint;
  sha256: string;
  /** Its address on the download route. */
  url: string;
  frames: (range: Range | undefined, signal: AbortSignal) => AsyncIterable<{ frame: Frame }>;
}

const lastName = (path: string | undefined) => path?.split("/").at(-1) || "file";

function downloadUrl(at: Accession | undefined, blob: string): string {
  const { accountId, graphId, graphAddressId, docId } = at?.address ?? {};
  const values = {
    account_id: accountId,
    graph_id: graphId,
    graph_address_id: graphAddressId,
    doc_id: docId,
    revision: at?.revision,
    blob_id: blob,
  };
  return place("/v1/documents:download", values);
}

export function rawFile(
  at: Accession | undefined,
  { blobId, sizeBytes, sha256 }: BlobEntry,
  described: Description | undefined,
): StoredFile {
  return {
    name: described?.filename || lastName(at?.address?.docId),
    mediaType: described?.mimeType ?? "",
    schemaSubject: described?.schemaSubject ?? "",
    size: sizeBytes,
    sha256,
    url: downloadUrl(at, blobId),
    frames: (range, signal) => documents.readBlob({ address: at?.address, revision: at?.revision, blobId, ...range }, { signal }),
  };
}

export const renditionName = ({ name, subKey }: Rendition) => (subKey ? `${name}/${subKey}` : name);

export function renditionFile(at: Accession | undefined, entry: EntryInfo | undefined, rendition: Rendition): StoredFile {
  const { name, subKey, filename, mediaType, schemaSubject, sizeBytes, sha256 } = rendition;
  const original = name === "original";
  return {
    name: filename || [lastName(entry?.address?.entryId), original ? "" : name, subKey].filter(Boolean).join("."),
    mediaType: (original && entry?.classification?.mediaType) || mediaType,
    schemaSubject,
    size: sizeBytes,
    sha256,
    url: downloadUrl(at, renditionName(rendition)),
    frames: (range, signal) =>
      archives.readRendition({ address: entry?.address, version: entry?.version, rendition: { name, subKey }, ...range }, { signal }),
  };
}
