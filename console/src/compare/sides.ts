import { queryOptions, useQuery } from "@tanstack/react-query";
import { DocumentLinkSchema } from "@repo/links_pb";
import { DocumentPart, type Manifest } from "@repo/manifest_pb";
import { flatten, flattenPart, type Line } from "../decode/flatten";
import { findPart, partQuery, revisionKey } from "../decode/part";
import { documents, storedBytes } from "../store/gateway";

/** Both sides would show today's state of a target, so a line has none. */
function linksQuery({ accession }: Manifest) {
  return queryOptions({
    queryKey: ["link lines", revisionKey(accession)],
    ...storedBytes,
    async queryFn({ signal }) {
      const lines: Line[] = [];
      for (let pageToken = "", more = !accession?.tombstone; more; more = pageToken !== "") {
        const page = await documents.listLinks(
          { address: accession?.address, revision: accession?.revision, pageSize: 1000, pageToken },
          { signal },
        );
        for (const { fieldPath, ordinal, relation, link } of page.links) {
          const fields = [{ path: "relation", value: relation, text: true }, ...(link ? flatten(DocumentLinkSchema, link).lines : [])];
          lines.push(...fields.map((line) => ({ ...line, path: `${fieldPath}[${ordinal}].${line.path}` })));
        }
        pageToken = page.nextPageToken;
      }
      return lines;
    },
  });
}

/** Reads what one revision brings to a comparison. Each read succeeds or fails by itself. */
export function useSide(manifest: Manifest) {
  return {
    revision: manifest.accession?.revision,
    core: useQuery({ ...partQuery(manifest, findPart(manifest, DocumentPart.CORE)), select: splitCore }),
    parsed: useQuery({ ...partQuery(manifest, findPart(manifest, DocumentPart.PARSED)), select: flattenPart }),
    links: useQuery(linksQuery(manifest)),
  };
}

export type Side = ReturnType<typeof useSide>;

function splitCore(part: Parameters<typeof flattenPart>[0]) {
  const { lines, tags } = flattenPart(part);
  return { lines, tags, metadata: lines.filter((line) => line.path.startsWith("search_metadata.")) };
}
