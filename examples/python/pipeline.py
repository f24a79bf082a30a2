"""Takes text files in, and has three steps parse, chunk and embed them, with generated stubs alone.

docs/pipelines.md says how to make the stubs. The store is the one that DOCKET_ADDR, DOCKET_TOKEN and DOCKET_ACCOUNT name.
"""

import hashlib
import os
import re
import sys
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import grpc
from ai.protomolt.proto.repo.v2 import document_service_pb2 as api
from ai.protomolt.proto.repo.v2.address_pb2 import NodeAddress
from ai.protomolt.proto.repo.v2.document_pb2 import Document
from ai.protomolt.proto.repo.v2.document_service_pb2_grpc import DocumentServiceStub
from ai.protomolt.proto.repo.v2.error_pb2 import REVISION_CONFLICT
from ai.protomolt.proto.repo.v2.listing_pb2 import ListedDocument
from ai.protomolt.proto.repo.v2.manifest_pb2 import PartSelector
from ai.protomolt.proto.repo.v2.semantic_pb2 import Segmentation
from google.protobuf.wrappers_pb2 import StringValue

ACCOUNT, DATASOURCE = os.environ["DOCKET_ACCOUNT"], "python"
TOKEN = [("authorization", "Bearer " + os.environ["DOCKET_TOKEN"])]
# A store that is not on this machine takes grpc.secure_channel.
docket = DocumentServiceStub(grpc.insecure_channel(os.environ["DOCKET_ADDR"]))

BLOBS = PartSelector(part="DOCUMENT_PART_BLOBS")
PARSED = PartSelector(part="DOCUMENT_PART_PARSED")
PARAGRAPHS = PartSelector(part="DOCUMENT_PART_CHUNKS", segmentation_id="paragraphs")
VECTORS = PartSelector(part="DOCUMENT_PART_EMBEDDINGS", segmentation_id="paragraphs", embedding_set_id="words")


def segmentation_digest(cut: Segmentation) -> str:
    fields: list[str | int] = ["docket.segmentation.v1", cut.segmentation_id, cut.source_field, cut.derived_text]
    fields += [cut.offset_unit, len(cut.segments)]
    for segment in cut.segments:
        fields += [segment.segment_id, segment.start, segment.end, segment.text]
    digest = hashlib.sha256()
    for field in fields:
        if isinstance(field, str):
            digest.update(len(field.encode()).to_bytes(8, "big") + field.encode())
        else:
            digest.update(field.to_bytes(8, "big", signed=True))
    return digest.hexdigest()


def listed(**conditions: str | PartSelector) -> Iterator[ListedDocument]:
    request = api.ListDocumentsRequest(account_id=ACCOUNT, datasource_id=DATASOURCE, filter=conditions)
    while True:
        page = docket.ListDocuments(request, metadata=TOKEN)
        yield from page.documents
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token


def save_all(saves: Iterable[api.SaveDocumentRequest]) -> int:
    """Returns how many saves committed. After a conflict a document still needs its part, so the next run finds it."""
    done = 0
    for answer in docket.SaveDocuments((api.SaveDocumentsRequest(save=save) for save in saves), metadata=TOKEN):
        if answer.HasField("saved"):
            done += 1
        elif answer.error.reason != REVISION_CONFLICT:
            sys.exit(f"save {answer.index}: {answer.error.message}")
    return done


def put(address: NodeAddress, revision: int, part: PartSelector, document: Document) -> api.SaveDocumentRequest:
    document.doc_id = address.doc_id
    return api.SaveDocumentRequest(
        operation_id=str(uuid.uuid4()),
        address=address,
        expected={"revision": revision} if revision else {"none": True},
        document=document,
        writes=[{"selector": part, "action": "WRITE_ACTION_PUT"}],
    )


def intake(path: Path) -> api.SaveDocumentRequest:
    address = NodeAddress(account_id=ACCOUNT, graph_id="intake:" + ACCOUNT, graph_address_id=DATASOURCE, doc_id=path.name)
    current = next((row.revision for row in listed(doc_id=path.name)), 0)
    return put(address, current, BLOBS, Document(blob_bag={"blobs": [{"blob_id": "original", "data": path.read_bytes()}]}))


def parse(source: Document) -> Document:
    made = Document()
    text = source.blob_bag.blobs[0].data.decode(errors="replace").replace("\r\n", "\n")
    made.parser_results["text"].result.Pack(StringValue(value=text))
    return made


def chunk(source: Document) -> Document:
    text = StringValue()
    source.parser_results["text"].result.Unpack(text)
    # Python's offsets count code points.
    cut = Segmentation(
        segmentation_id="paragraphs", source_field='parser_results["text"].result.value', offset_unit="OFFSET_UNIT_CODE_POINTS"
    )
    for i, match in enumerate(re.finditer(r".+(?:\n.+)*", text.value)):
        cut.segments.add(segment_id=str(i), start=match.start(), end=match.end(), text=match.group())
    return Document(search_metadata={"segmentations": [cut]})


def embed(source: Document) -> Document:
    """Counts a segment's words in a few buckets. A real step would call a model here."""
    made, cut = Document(), source.search_metadata.segmentations[0]
    vectors = made.search_metadata.embedding_sets.add(
        segmentation_id="paragraphs", embedding_set_id="words", segmentation_digest=segmentation_digest(cut), model="hashed-words", dimension=16
    )
    for segment in cut.segments:
        vector = [0.0] * vectors.dimension
        for word in segment.text.lower().split():
            vector[zlib.crc32(word.encode()) % vectors.dimension] += 1
        vectors.embeddings.add(segment_id=segment.segment_id, vector=vector)
    return made


def prepare(row: ListedDocument, step: Callable[[Document], Document], parts: list[PartSelector]) -> api.SaveDocumentRequest:
    """Reads the first part and writes the second. What later steps made of the old one no longer fits, so it marks that deleted."""
    request = api.GetDocumentRequest(address=row.address, revision=row.revision, parts=parts[:1], include_blob_data=True, include_manifest=True)
    source = docket.GetDocument(request, metadata=TOKEN)
    save = put(row.address, row.revision, parts[1], step(source.document))
    save.owner.step.module_id = step.__name__
    for entry in source.manifest.parts:
        if entry.selector in parts[2:]:
            save.writes.add(selector=entry.selector, action="WRITE_ACTION_DELETED", reason="its source has changed")
    return save


def main() -> None:
    save_all([intake(Path(name)) for name in sys.argv[1:]])
    chain = [BLOBS, PARSED, PARAGRAPHS, VECTORS]
    for i, step in enumerate([parse, chunk, embed]):
        done = save_all([prepare(row, step, chain[i:]) for row in listed(needs_part=chain[i + 1])])
        print(f"{step.__name__}: {done}")


if __name__ == "__main__":
    main()
