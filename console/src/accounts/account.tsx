import { DriveService, DriveTypeSchema } from "@repo/drive_service_pb";
import { useParameters } from "../store/places";
import { QueryField, QueryForm } from "../ui/form";
import { Page, Section } from "../ui/page";
import { Pages } from "../ui/pages";
import { Table } from "../ui/table";
import { Badge, size, State, Time } from "../ui/text";
import { Rights } from "./accounts";
import { Outcome } from "./outcome";

export function AccountScreen() {
  const { account, get } = useParameters();
  return (
    <Page title={account} about={<Rights account={account} />}>
      <Section title="What happened to an operation?">
        <QueryForm label="Operation">
          <QueryField label="Operation id" name="operationId" required />
          <button className="primary">Ask</button>
        </QueryForm>
        {get("operationId") && <Outcome account={account} operationId={get("operationId")} />}
      </Section>
      <Section title="Drives">
        <Pages method={DriveService.method.listDrives} input={{ accountId: account }}>
          {(page) => (
            <Table
              label="Drives"
              rows={page.drives}
              empty="This account has no drive."
              columns={{
                Name: (d) => (
                  <>
                    {d.name} {d.isDefault && <Badge>default</Badge>}
                  </>
                ),
                Type: (d) => <State of={DriveTypeSchema} is={d.driveType} />,
                Stack: (d) => [d.stack, d.bucket].filter(Boolean).join(": "),
                "In Postgres up to": (d) => size(d.inlineThresholdBytes),
                Created: (d) => <Time at={d.createdAt} />,
              }}
            />
          )}
        </Pages>
      </Section>
    </Page>
  );
}
