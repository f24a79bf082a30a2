import { Hierarchy } from "../concepts/hierarchy";
import { ConceptFields } from "../listing/filters";
import { Results } from "../listing/results";
import { useParameters } from "../store/places";
import { Field, QueryField, QueryForm } from "../ui/form";
import { Page, Section } from "../ui/page";

export function LookUpScreen() {
  const { get } = useParameters();
  return (
    <Page title="Look up">
      <Section title="Open a document by call number">
        <QueryForm label="Call number" to="/document">
          <QueryField label="Account" name="account" required />
          <Field label="Graph" name="graph" placeholder="the account's intake" />
          <Field label="Datasource or node" name="node" required />
          <Field label="Document id" name="doc" required />
          <Field label="Revision" name="revision" type="number" min={1} placeholder="current" />
          <button className="primary">Open</button>
        </QueryForm>
      </Section>
      <Section title="Find documents by concept">
        <QueryForm label="Concept lookup">
          <QueryField label="Account" name="account" required />
          <ConceptFields required />
          <QueryField label="Graph" name="graph_id" />
          <QueryField label="Graph address" name="graph_address_id" />
          <QueryField label="Include tombstoned" name="include_tombstoned" type="checkbox" />
          <button className="primary">Find</button>
        </QueryForm>
        {get("scheme") + get("concept") !== "" && <Results />}
      </Section>
      <Section title="Browse a concept scheme">
        <Hierarchy />
      </Section>
    </Page>
  );
}
