import { createFileRegistry, type DescMessage, fromBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { queryOptions } from "@tanstack/react-query";
import { type Document, DocumentSchema } from "@repo/document_pb";
import { type Accession, type DocumentPart, DocumentPartSchema, type Manifest, type PartEntry, PartState } from "@repo/manifest_pb";
import { documents, storedBytes } from "../store/gateway";
import { documentPlace } from "../store/places";
import { checkDigest, digestOf, join } from "../store/verify";
import { nameOf, size } from "../ui/text";

/** The largest part that a page decodes. */
const maxPartBytes = 32 << 20;

/** A part's verified content, with the types that admitted it. */
export interface Part {
  entry: PartEntry;
  content: Document;
  types: Map<string, DescMessage>;
}

/** A part's selector in full, which is unique in a manifest. */
export function partName({ selector }: PartEntry): string {
  const ids = { result: selector?.resultId, segmentation: selector?.segmentationId, set: selector?.embeddingSetId };
  const named = Object.entries(ids).flatMap(([name, id]) => (id ? `${name}=${JSON.stringify(id)}` : []));
  return [nameOf(DocumentPartSchema, selector?.part ?? 0), ...named].join(" ");
}

export const hasContent = (entry: PartEntry) => entry.state === PartState.PRESENT;

export const findPart = (manifest: Manifest, part: DocumentPart) =>
  manifest.parts.find((entry) => entry.selector?.part === part && hasContent(entry));

export const revisionKey = (at: Accession | undefined) => documentPlace(at?.address, { revision: at?.revision });

async function readContent(at: Accession | undefined, entry: PartEntry, signal: AbortSignal): Promise<Document> {
  const chunks: Uint8Array[] = [];
  const request = { address: at?.address, revision: at?.revision, parts: entry.selector && [entry.selector], allowOpaque: true };
  for await (const { frame } of documents.readDocument(request, { signal })) {
    if (frame.case === "data") chunks.push(frame.value);
  }
  checkDigest(`the part ${partName(entry)}`, await digestOf(chunks), entry.sha256);
  return fromBinary(DocumentSchema, await join(chunks));
}

/** A retained set is in the order of its files' names, and a registry wants each file after those that it imports. */
function registryOf(encoded: Uint8Array) {
  const set = fromBinary(FileDescriptorSetSchema, encoded);
  const waiting = new Map(set.file.splice(0).map((file) => [file.name, file]));
  const add = (name: string) => {
    const file = waiting.get(name);
    if (!file) return;
    waiting.delete(name);
    file.dependency.forEach(add);
    set.file.push(file);
  };
  for (const name of waiting.keys()) add(name);
  return createFileRegistry(set);
}

async function readTypes(at: Accession | undefined, entry: PartEntry, signal: AbortSignal): Promise<Part["types"]> {
  const types: Part["types"] = new Map();
  const read = async (descriptorSha256: string) => {
    const { descriptorSet } = await documents.getSchemaDescriptor(
      { address: at?.address, revision: at?.revision, descriptorSha256 },
      { signal },
    );
    checkDigest("the schema", await digestOf([descriptorSet]), descriptorSha256);
    const registry = registryOf(descriptorSet);
    for (const reference of entry.schemas) {
      const type = reference.descriptorSha256 === descriptorSha256 && registry.getMessage(reference.typeName);
      if (type) types.set(reference.typeName, type);
    }
  };
  await Promise.all([...new Set(entry.schemas.map((reference) => reference.descriptorSha256))].map(read));
  return types;
}

/** Reads one part of one revision, and hashes it and its schemas again here. Without an entry there is no part. */
export function partQuery({ accession }: Manifest, entry: PartEntry | undefined) {
  return queryOptions({
    queryKey: ["part", revisionKey(accession), entry && partName(entry)],
    ...storedBytes,
    async queryFn({ signal }): Promise<Part | null> {
      if (!entry) return null;
      if (entry.sizeBytes > maxPartBytes) {
        throw new Error(
          `the part has ${size(entry.sizeBytes)}, and the console decodes up to ${size(maxPartBytes)}; "docket show" reads any`,
        );
      }
      const [content, types] = await Promise.all([readContent(accession, entry, signal), readTypes(accession, entry, signal)]);
      return { entry, content, types };
    },
  });
}
