import type { ReactNode } from "react";
import { Link } from "react-router";
import type { Concept, ConceptLabel, ConceptMapping } from "@concepts/concept_scheme_pb";
import { place, useParameters } from "../store/places";
import { Facts, useBatches } from "../ui/table";
import { Badge, Outside } from "../ui/text";
import { labelOf, type Scheme } from "./scheme";

export interface Browsing {
  scheme: Scheme;
  chosen: string;
  choose: (id: string) => void;
}

function Items({ all }: { all: ReactNode[] }) {
  const [shown, more] = useBatches(all);
  return (
    <>
      {shown.map((item, i) => (
        <div key={i}>{item}</div>
      ))}
      {more}
    </>
  );
}

const list = (all: ReactNode[]) => all.length > 0 && <Items all={all} />;

const labels = (all: ConceptLabel[]) => list(all.map(({ text, language }) => (language ? `${text} (${language})` : text)));

const mappings = (all: ConceptMapping[]) =>
  list(
    all.map(({ target }, i) =>
      target.case === "iri" ? <Outside key={i} to={target.value} /> : `${target.value?.schemeId}:${target.value?.conceptId}`,
    ),
  );

export function ConceptDetail({ concept, scheme, choose }: Browsing & { concept: Concept }) {
  const { account } = useParameters();
  const others = (ids: string[]) =>
    list(
      ids.map((id) =>
        scheme.concepts.has(id) ? (
          <button key={id} className="link" onClick={() => choose(id)}>
            {labelOf(scheme, id)}
          </button>
        ) : (
          `${id} (not in this file)`
        ),
      ),
    );
  return (
    <article className="stack" aria-label="Concept">
      <h3>
        {labelOf(scheme, concept.conceptId)} {concept.deprecated && <Badge tone="warn">deprecated</Badge>}
      </h3>
      <Facts
        of={{
          Id: <code>{concept.conceptId}</code>,
          IRI: concept.iri && <Outside to={concept.iri} />,
          Notations: list(concept.notations),
          "Preferred labels": labels(concept.prefLabels),
          "Other labels": labels(concept.altLabels),
          "Hidden labels": labels(concept.hiddenLabels),
          Broader: others(concept.broader),
          Narrower: others(scheme.narrower.get(concept.conceptId) ?? []),
          Related: others(concept.related),
          "Replaced by": others(concept.replacedBy),
          "Exact match": mappings(concept.exactMatch),
          "Close match": mappings(concept.closeMatch),
          "Broad match": mappings(concept.broadMatch),
          "Narrow match": mappings(concept.narrowMatch),
          "Related match": mappings(concept.relatedMatch),
        }}
      />
      {account && scheme.id && (
        <Link to={place("/look-up", { account, scheme: scheme.id, concept: concept.conceptId, narrower: "true" })}>
          Find its documents in {account}
        </Link>
      )}
    </article>
  );
}
