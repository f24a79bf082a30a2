import { fromBinary } from "@bufbuild/protobuf";
import { base64Decode } from "@bufbuild/protobuf/wire";
import { type Concept, ConceptSchemeSchema } from "@concepts/concept_scheme_pb";

/** A scheme, indexed for browsing. */
export interface Scheme {
  id: string;
  version: string;
  concepts: Map<string, Concept>;
  narrower: Map<string, string[]>;
}

/** Decodes a ConceptScheme from a file, or from base64 text. */
export async function readScheme(source: File | string): Promise<Scheme> {
  const bytes = typeof source === "string" ? base64Decode(source) : new Uint8Array(await source.arrayBuffer());
  const { schemeId, version, concepts } = fromBinary(ConceptSchemeSchema, bytes);
  if (concepts.length === 0) throw new Error("it holds no concept");
  const narrower = new Map(concepts.map((concept): [string, string[]] => [concept.conceptId, []]));
  for (const concept of concepts) {
    for (const parent of concept.broader) narrower.get(parent)?.push(concept.conceptId);
  }
  return { id: schemeId, version, concepts: new Map(concepts.map((concept) => [concept.conceptId, concept])), narrower };
}

export const labelOf = (scheme: Scheme, id: string) => scheme.concepts.get(id)?.prefLabels[0]?.text ?? id;

/** The concepts that have some text in an id, a notation or any label. Without text, those at the top. */
export function findConcepts(scheme: Scheme, text: string): string[] {
  const sought = text.trim().toLowerCase();
  const matches = (c: Concept) =>
    [c.conceptId, ...c.notations, ...[...c.prefLabels, ...c.altLabels, ...c.hiddenLabels].map((label) => label.text)].some((name) =>
      name.toLowerCase().includes(sought),
    );
  const all = [...scheme.concepts.values()];
  return all.filter((c) => (sought ? matches(c) : !c.broader.some((id) => scheme.concepts.has(id)))).map((c) => c.conceptId);
}
