import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromDate } from "@bufbuild/protobuf/wkt";
import type { SaveOwnerSchema } from "@repo/address_pb";
import { type ListDocumentsRequest, ListDocumentsRequestSchema } from "@repo/document_service_pb";
import { DocumentFilterSchema, DocumentSortField } from "@repo/listing_pb";
import { DocumentPartSchema } from "@repo/manifest_pb";

/** The filter's texts and times. A parameter of the page has its field's name. */
export const textFilters = {
  title: "Title",
  documentType: "Type",
  docId: "Document id",
  datasourceId: "Datasource",
  connectorId: "Connector",
  author: "Author",
  category: "Category",
  language: "Language",
  sourceMimeType: "Media type",
  sourceUri: "Source URI",
} as const;

export const timeFilters = {
  committedAfter: "Committed from",
  committedBefore: "Committed before",
  expiresAfter: "Expires from",
  expiresBefore: "Expires before",
} as const;

export const filtersOf = <T extends Partial<Record<keyof typeof DocumentFilterSchema.field, string>>>(table: T) =>
  DocumentFilterSchema.fields.flatMap((field) => {
    const key = field.localName as keyof T;
    return key in table ? [{ key, name: field.name, label: String(table[key]) }] : [];
  });

export const plainParameters = ["account", "sort", "descending", "include_tombstoned"];

const sorts = new Map([
  ["", DocumentSortField.UNSPECIFIED],
  ["committed", DocumentSortField.COMMITTED_AT],
  ["title", DocumentSortField.TITLE],
]);

/** Reads a page's parameters, and notes by name each that is wrong. */
class Reading {
  readonly problems: string[] = [];

  constructor(private readonly params: URLSearchParams) {}

  text = (name: string) => this.params.get(name) ?? "";

  refuse(name: string, why: string): undefined {
    this.problems.push(`${name}: ${why}`);
  }

  flag(name: string): boolean {
    if (!["", "true", "false"].includes(this.text(name))) this.refuse(name, "it must be true or false");
    return this.text(name) === "true";
  }

  /** Refuses each of some parameters that is set without another. */
  needs(needed: string, ...names: string[]) {
    for (const name of names) if (this.text(name) && !this.text(needed)) this.refuse(needed, `it is needed with ${name}`);
  }

  time(name: string) {
    const text = this.text(name);
    if (!text) return undefined;
    const date = new Date(`${text}Z`);
    const exact = /^(?!0000)\d{4}-\d\d-\d\dT/.test(text) && !Number.isNaN(date.getTime()) && date.toISOString().startsWith(text);
    return exact ? timestampFromDate(date) : this.refuse(name, `"${text}" is not a time like 2030-12-31T18:00`);
  }

  owner(): MessageInitShape<typeof SaveOwnerSchema> | undefined {
    const [datasourceId, connectorId, moduleId] = ["owner_datasource", "owner_connector", "owner_step"].map(this.text);
    this.needs("owner_datasource", "owner_connector");
    if (datasourceId && moduleId) return this.refuse("owner_step", "an owner is a step or a datasource, and not both");
    if (moduleId) return { owner: { case: "step", value: { moduleId } } };
    return datasourceId ? { owner: { case: "intake", value: { datasourceId, connectorId } } } : undefined;
  }

  concept() {
    this.needs("concept", "scheme", "narrower", "close_match");
    this.needs("scheme", "concept");
    const expansion = { narrower: this.flag("narrower"), closeMatch: this.flag("close_match") };
    return this.text("concept") ? { concept: { schemeId: this.text("scheme"), conceptId: this.text("concept") }, expansion } : undefined;
  }

  part() {
    this.needs("needs_part", "result_id", "segmentation_id", "embedding_set_id");
    if (!this.text("needs_part")) return undefined;
    const part = DocumentPartSchema.values.find((value) => value.localName === this.text("needs_part"))?.number;
    const [resultId, segmentationId, embeddingSetId] = ["result_id", "segmentation_id", "embedding_set_id"].map(this.text);
    return part ? { part, resultId, segmentationId, embeddingSetId } : this.refuse("needs_part", "it names no part");
  }

  /** Each entry is a key in meta_key, and its value in the meta_value after it, if it has one. */
  metadata() {
    const entries = metadataOf(this.params);
    const values = new Map(entries.map(({ key, value }) => [key, value]));
    const twice = entries.find(({ key, value }) => values.get(key) !== value);
    if (twice) this.refuse("metadata", `the key "${twice.key}" cannot have two values`);
    return entries;
  }
}

export function metadataOf(params: URLSearchParams): { key: string; value: string }[] {
  const all = [...params];
  return all.flatMap(([name, text], i) => {
    if (name === "meta_key") return { key: text, value: all[i + 1]?.[0] === "meta_value" ? (all[i + 1]?.[1] ?? "") : "" };
    return name === "meta_value" && all[i - 1]?.[0] !== "meta_key" ? { key: "", value: text } : [];
  });
}

/** The listing that a page's address asks for, and what the store would refuse in it. */
export async function listingOf(params: URLSearchParams): Promise<{ request: ListDocumentsRequest; problems: string[] }> {
  const read = new Reading(params);
  read.needs("graph_id", "graph_address_id");
  const filter = create(DocumentFilterSchema, {
    metadata: read.metadata(),
    owner: read.owner(),
    concept: read.concept(),
    needsPart: read.part(),
  });
  for (const { key, name } of filtersOf(textFilters)) filter[key] = read.text(name) || undefined;
  for (const { key, name } of filtersOf(timeFilters)) filter[key] = read.time(name);
  const request = create(ListDocumentsRequestSchema, {
    accountId: read.text("account"),
    graphId: read.text("graph_id"),
    graphAddressId: read.text("graph_address_id"),
    includeTombstoned: read.flag("include_tombstoned"),
    pageSize: 50,
    filter,
    sort: {
      field: sorts.get(read.text("sort")) ?? read.refuse("sort", "it must be committed or title"),
      descending: read.flag("descending"),
    },
  });
  // The rules' engine is as large as the rest of the console, so it is fetched only for a query that has values of its own.
  const plain = [...params.keys()].every((name) => plainParameters.includes(name));
  if (!plain) read.problems.push(...(await import("./rules")).brokenRules(request));
  return { request, problems: read.problems };
}
