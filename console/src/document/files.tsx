import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { DocumentPart, type Manifest } from "@repo/manifest_pb";
import { findPart, partQuery } from "../decode/part";
import { Preview } from "../files/preview";
import { rawFile } from "../files/stored";
import { place, useParameters } from "../store/places";
import { Loaded } from "../ui/status";
import { Table } from "../ui/table";
import { Digest, size } from "../ui/text";
import { WrittenIn } from "./overview";

export function FilesTab({ manifest }: { manifest: Manifest }) {
  const { params, get } = useParameters();
  const query = useQuery(partQuery(manifest, findPart(manifest, DocumentPart.BLOBS)));
  return (
    <Loaded query={query}>
      {(part) => {
        const descriptions = new Map(part?.content.blobBag?.blobs.map((blob) => [blob.blobId, blob]));
        const files = manifest.blobs.map((entry) => ({ entry, file: rawFile(manifest.accession, entry, descriptions.get(entry.blobId)) }));
        const chosen = files.find(({ entry }) => entry.blobId === get("file")) ?? files[0];
        return (
          <>
            <Table
              label="Raw files"
              rows={files}
              current={(row) => row === chosen}
              empty="This revision has no raw file."
              columns={{
                File: ({ entry }) => (
                  <Link to={place("/document", { file: entry.blobId }, params)} replace>
                    {entry.blobId}
                  </Link>
                ),
                Name: ({ file }) => file.name,
                "Media type": ({ file }) => file.mediaType,
                Size: ({ file }) => size(file.size),
                "SHA-256": ({ file }) => <Digest hex={file.sha256} />,
                "Written in": ({ entry }) => <WrittenIn stamp={entry.written} accession={manifest.accession} />,
              }}
            />
            {chosen && <Preview key={chosen.file.url} file={chosen.file} />}
          </>
        );
      }}
    </Loaded>
  );
}
