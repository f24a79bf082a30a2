import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { DocumentPartSchema } from "@repo/manifest_pb";
import { useParameters } from "../store/places";
import { Field, QueryChoice, QueryField } from "../ui/form";
import { filtersOf, metadataOf, textFilters, timeFilters } from "./query";

function Group({ name, children }: { name: string; children: ReactNode }) {
  return (
    <fieldset>
      <legend>{name}</legend>
      <div className="fields">{children}</div>
    </fieldset>
  );
}

export function ConceptFields({ required }: { required?: boolean }) {
  return (
    <>
      <QueryField label="Scheme" name="scheme" required={required} />
      <QueryField label="Concept" name="concept" required={required} />
      <QueryField label="Narrower concepts" name="narrower" type="checkbox" />
      <QueryField label="Close matches" name="close_match" type="checkbox" />
    </>
  );
}

function MetadataFields() {
  const given = metadataOf(useParameters().params);
  const [rows, setRows] = useState(Math.max(1, given.length));
  return (
    <>
      {Array.from({ length: rows }, (_, i) => (
        <div key={i} className="pair">
          <Field label="Key" name="meta_key" defaultValue={given[i]?.key} />
          <Field label="Value" name="meta_value" defaultValue={given[i]?.value} />
        </div>
      ))}
      <button type="button" onClick={() => setRows(rows + 1)}>
        <Plus /> Another entry
      </button>
    </>
  );
}

/** The filters that are always in sight. */
export const usualFilters = ["title", "document_type", "doc_id"];

export function TextFields({ usual }: { usual: boolean }) {
  return filtersOf(textFilters)
    .filter(({ name }) => usualFilters.includes(name) === usual)
    .map(({ name, label }) => <QueryField key={name} label={label} name={name} />);
}

export function MoreFilters() {
  const parts = DocumentPartSchema.values.slice(1).map(({ localName }): [string, string] => [localName, localName]);
  return (
    <>
      <Group name="Lookup fields">
        <TextFields usual={false} />
      </Group>
      <Group name="Metadata">
        <MetadataFields />
      </Group>
      <Group name="Tagged with">
        <ConceptFields />
      </Group>
      <Group name="Times, in UTC">
        {filtersOf(timeFilters).map(({ name, label }) => (
          <QueryField key={name} label={label} name={name} type="datetime-local" step="any" />
        ))}
      </Group>
      <Group name="Place and owner">
        <QueryField label="Graph" name="graph_id" />
        <QueryField label="Graph address" name="graph_address_id" />
        <QueryField label="Owner's datasource" name="owner_datasource" />
        <QueryField label="Owner's connector" name="owner_connector" />
        <QueryField label="Owner's step" name="owner_step" />
      </Group>
      <Group name="Work to do">
        <QueryChoice label="Needs part" name="needs_part" options={[["", "Any document"], ...parts]} />
        <QueryField label="Result id" name="result_id" />
        <QueryField label="Segmentation id" name="segmentation_id" />
        <QueryField label="Embedding set id" name="embedding_set_id" />
      </Group>
    </>
  );
}
