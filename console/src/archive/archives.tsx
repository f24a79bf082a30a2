import { Link } from "react-router";
import { type Archive, ArchiveService, Versioning } from "@archive/archive_service_pb";
import { place, useParameters } from "../store/places";
import { Page } from "../ui/page";
import { Pages } from "../ui/pages";
import { Table } from "../ui/table";
import { Badge, Time } from "../ui/text";

export function Policy({ of }: { of: Archive }) {
  return (
    <>
      <Badge>{of.versioning === Versioning.NONE ? "current versions only" : "all versions"}</Badge>{" "}
      {of.autoBridge && <Badge tone="info">bridges by itself</Badge>}
    </>
  );
}

export function ArchivesScreen() {
  const { account } = useParameters();
  return (
    <Page title="Archives" about="An archive keeps files with their versions, and what has been derived from them.">
      <Pages method={ArchiveService.method.listArchives} input={{ accountId: account }}>
        {(page) => (
          <Table
            label="Archives"
            rows={page.archives}
            empty={
              <>
                There is no archive that you may read. An operator makes one with <code>docket archive create</code>.
              </>
            }
            columns={{
              Archive: (a) => <Link to={place("/archive", { account, archive: a.name })}>{a.name}</Link>,
              Description: (a) => a.description,
              Policy: (a) => <Policy of={a} />,
              Updated: (a) => <Time at={a.updatedAt} />,
            }}
          />
        )}
      </Pages>
    </Page>
  );
}
