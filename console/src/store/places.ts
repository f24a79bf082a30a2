// Ids may hold slashes and dots, so a page's address has them in its query, never in its path.
import { create } from "@bufbuild/protobuf";
import { useSearchParams } from "react-router";
import type { EntryAddress } from "@archive/entry_pb";
import { type NodeAddress, NodeAddressSchema } from "@repo/address_pb";

export type Values = Record<string, string | bigint | undefined>;

/** Sets some parameters, and removes those that are empty or zero. */
export function withValues(values: Values, base?: URLSearchParams): URLSearchParams {
  const params = new URLSearchParams(base);
  for (const [name, value] of Object.entries(values)) {
    if (value) params.set(name, String(value));
    else params.delete(name);
  }
  return params;
}

export const place = (path: string, values: Values, base?: URLSearchParams) => `${path}?${withValues(values, base).toString()}`;

export function documentPlace(at: NodeAddress | undefined, more?: Values): string {
  return place("/document", { account: at?.accountId, graph: at?.graphId, node: at?.graphAddressId, doc: at?.docId, ...more });
}

export function entryPlace(at: Omit<EntryAddress, "$typeName"> | undefined, more?: Values): string {
  return place("/entry", { account: at?.accountId, archive: at?.archive, entry: at?.entryId, ...more });
}

export const operationPlace = (account: string | undefined, operationId: string) => place("/account", { account, operationId });

export function intake(accountId: string, datasource: string, docId: string): NodeAddress {
  return create(NodeAddressSchema, { accountId, graphId: `intake:${accountId}`, graphAddressId: datasource, docId });
}

export const atIntake = (at: NodeAddress) => at.graphId === `intake:${at.accountId}`;

export const isDefinition = (at: NodeAddress) => at.graphId === `archive-def:${at.accountId}`;

export const isEntry = (at: NodeAddress) => at.graphId === `archive:${at.accountId}`;

export const entryOf = (at: NodeAddress) => ({ accountId: at.accountId, archive: at.graphAddressId, entryId: at.docId });

export const callNumber = (at: NodeAddress | undefined) => [at?.accountId, at?.graphId, at?.graphAddressId, at?.docId].join(" / ");

/** The page's parameters, where one that is absent reads as empty. */
export function useParameters() {
  const [params] = useSearchParams();
  const get = (name: string) => params.get(name) ?? "";
  return { params, get, account: get("account") };
}

/** Reads a revision number: 0 for no text, and undefined for text that is none. */
export function revisionOf(text: string): bigint | undefined {
  if (text === "") return 0n;
  return /^[1-9]\d{0,17}$/.test(text) ? BigInt(text) : undefined;
}
