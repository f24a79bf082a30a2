import type { PartEntry } from "@repo/manifest_pb";
import type { Line } from "../decode/flatten";
import { partName } from "../decode/part";
import { ownerText } from "../ui/text";

/** What two sides have under one key. */
export interface Pair<T> {
  before?: T;
  after?: T;
}

/** Matches two lists by a unique key, in time that grows with their lengths alone. What is removed stays where it stood. */
export function align<T>(before: T[], after: T[], keyOf: (item: T) => string): Pair<T>[] {
  const [old, kept] = [new Map(before.map((item) => [keyOf(item), item])), new Set(after.map(keyOf))];
  const pairs: Pair<T>[] = [];
  let next = 0;
  const takeRemoved = () => {
    for (let item = before[next]; item !== undefined && !kept.has(keyOf(item)); item = before[++next]) pairs.push({ before: item });
  };
  takeRemoved();
  for (const item of after) {
    const match = old.get(keyOf(item));
    pairs.push({ before: match, after: item });
    if (match === undefined) continue;
    next++;
    takeRemoved();
  }
  return pairs;
}

export const differs = ({ before, after }: Pair<Line>) =>
  before?.value !== after?.value || before?.text !== after?.text || before?.hidden !== after?.hidden;

const partColumns: Record<string, (entry: PartEntry) => unknown> = {
  state: (entry) => entry.state,
  size: (entry) => entry.sizeBytes,
  "SHA-256": (entry) => entry.sha256,
  "writing revision": (entry) => entry.written?.revision,
  owner: (entry) => ownerText(entry.written?.owner),
  reason: (entry) => entry.deletedReason,
  schemas: (entry) => entry.schemas.map((schema) => schema.descriptorSha256).join(),
};

export function compareParts(before: PartEntry[], after: PartEntry[]) {
  return align(before, after, partName).map((pair) => {
    const [was, is] = [pair.before, pair.after];
    const columns = was && is ? Object.entries(partColumns).flatMap(([name, of]) => (of(was) === of(is) ? [] : name)) : [];
    const change = !was ? "added" : !is ? "removed" : columns.length > 0 ? "changed" : "unchanged";
    return { ...pair, name: [is, was].flatMap((entry) => (entry ? partName(entry) : []))[0], change, columns };
  });
}
