import { create } from "@bufbuild/protobuf";
import { skipToken, useQuery } from "@connectrpc/connect-query";
import type { NodeAddress } from "@repo/address_pb";
import { DocumentService, type GetManifestResponse } from "@repo/document_service_pb";
import { ManifestSchema } from "@repo/manifest_pb";

const select = (reply: GetManifestResponse) => reply.manifest ?? create(ManifestSchema);

/** Revision 0 is the current one, which is never taken from an earlier visit. */
export function useManifest(address: NodeAddress | undefined, revision: bigint) {
  return useQuery(DocumentService.method.getManifest, address ? { address, revision } : skipToken, { select, gcTime: 0 });
}
