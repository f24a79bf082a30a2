import { useQuery } from "@connectrpc/connect-query";
import { Link, useSearchParams } from "react-router";
import { ArchiveService } from "@archive/archive_service_pb";
import { ClassificationStateSchema, FormatSchema } from "@archive/classification_pb";
import { ProcessingStateSchema } from "@archive/entry_pb";
import { entryPlace, useParameters, withValues } from "../store/places";
import { Choice, Field } from "../ui/form";
import { Page, Section } from "../ui/page";
import { Pages } from "../ui/pages";
import { Loaded, Notice } from "../ui/status";
import { Table } from "../ui/table";
import { Badge, count, nameOf, size, State, Time } from "../ui/text";
import { Policy } from "./archives";
import { Stats, unbridged } from "./stats";

const states = new Map(ClassificationStateSchema.values.slice(1).map((state) => [state.localName, state.number]));
const stages = new Map(ProcessingStateSchema.values.map((stage) => [stage.number === 0 ? unbridged : stage.localName, stage.number]));

function Entries({ account, archive }: { account: string; archive: string }) {
  const [params, setParams] = useSearchParams();
  const [state, stage, includeDeleted] = [params.get("state") ?? "", params.get("processing") ?? "", params.get("deleted") === "true"];
  const choice = (label: string, name: string, value: string, among: Map<string, number>) => (
    <Choice
      label={label}
      value={value}
      options={[["", "Any"], ...[...among.keys()].map((key): [string, string] => [key, key])]}
      onChange={(event) => setParams(withValues({ [name]: event.target.value }, params))}
    />
  );
  const unknown = (state && !states.has(state) && `state: "${state}"`) || (stage && !stages.has(stage) && `processing: "${stage}"`);
  const input = {
    accountId: account,
    archive,
    pageSize: 50,
    classificationState: states.get(state),
    processingState: stages.get(stage),
    includeDeleted,
  };
  return (
    <Section title="Entries">
      <div className="fields">
        {choice("Classification", "state", state, states)}
        {choice("Processing", "processing", stage, stages)}
        <Field
          label="Include deleted"
          type="checkbox"
          checked={includeDeleted}
          onChange={() => setParams(withValues({ deleted: includeDeleted ? "" : "true" }, params))}
        />
      </div>
      {unknown ? (
        <Notice tone="bad" title={`${unknown} is not a state`} />
      ) : (
        <Pages method={ArchiveService.method.listEntries} input={input}>
          {(page) => (
            <>
              <Table
                label="Entries"
                rows={page.entries}
                empty="No entry matches."
                columns={{
                  Entry: (e) => (
                    <>
                      <Link to={entryPlace(e.address)}>{e.address?.entryId}</Link> {e.deleted && <Badge>DELETED</Badge>}
                    </>
                  ),
                  Format: (e) => nameOf(FormatSchema, e.classification?.format ?? 0),
                  Classification: (e) => <State of={ClassificationStateSchema} is={e.classification?.state} />,
                  Processing: (e) => <State of={ProcessingStateSchema} is={e.processing?.state} />,
                  Size: (e) => e.original && size(e.original.sizeBytes),
                  Version: (e) => e.version,
                  Committed: (e) => <Time at={e.committedAt} />,
                }}
              />
              {page.totalCount > 0n && <p className="quiet">{count(page.totalCount, "entry", "entries")} in all.</p>}
            </>
          )}
        </Pages>
      )}
    </Section>
  );
}

export function ArchiveScreen() {
  const { account, get } = useParameters();
  const archive = get("archive");
  const query = useQuery(ArchiveService.method.getArchive, { accountId: account, archive });
  const definition = query.data?.archive;
  return (
    <Page
      title={archive}
      about={
        definition && (
          <>
            {definition.description} <Policy of={definition} />
          </>
        )
      }
    >
      <Loaded query={query} failure="This archive could not be opened">
        {() => (
          <>
            <Stats account={account} archive={archive} />
            <Entries account={account} archive={archive} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
