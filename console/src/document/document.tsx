import { Link } from "react-router";
import type { NodeAddress } from "@repo/address_pb";
import type { Manifest } from "@repo/manifest_pb";
import { CompareTab } from "../compare/compare";
import { revisionKey } from "../decode/part";
import { HoldMark } from "../jobs/holds";
import { callNumber, documentPlace, entryOf, entryPlace, intake, isDefinition, isEntry, revisionOf, useParameters } from "../store/places";
import { Page } from "../ui/page";
import { Loaded, Notice } from "../ui/status";
import { Badge } from "../ui/text";
import { ContentTab } from "./content";
import { DeleteButton } from "./delete";
import { FilesTab } from "./files";
import { HistoryTab } from "./history";
import { LinksTab } from "./links";
import { useManifest } from "./manifest";
import { OverviewTab } from "./overview";

const tabs = Object.entries({
  Overview: OverviewTab,
  Content: ContentTab,
  Files: FilesTab,
  Links: LinksTab,
  History: HistoryTab,
  Compare: CompareTab,
});

function Tabs({ manifest, pinned }: { manifest: Manifest; pinned: bigint }) {
  const { get } = useParameters();
  const asked = get("compare") ? "compare" : get("tab");
  const [current, Tab] = tabs.find(([name]) => name.toLowerCase() === asked) ?? ["Overview", OverviewTab];
  return (
    <>
      <nav className="tabs" aria-label="Document">
        {tabs.map(([name]) => (
          <Link
            key={name}
            to={documentPlace(manifest.accession?.address, { revision: pinned, tab: name.toLowerCase() })}
            aria-current={name === current && "page"}
          >
            {name}
          </Link>
        ))}
      </nav>
      <Tab key={revisionKey(manifest.accession)} manifest={manifest} />
    </>
  );
}

function Revision({ address, pinned }: { address: NodeAddress; pinned: bigint }) {
  const shown = useManifest(address, pinned);
  const head = useManifest(address, 0n).data?.accession;
  const accession = shown.data?.accession;
  const current = accession?.revision === head?.revision;
  return (
    <Page
      title={address.docId}
      about={
        <>
          <code>{callNumber(address)}</code>
          {accession && <Badge>{`revision ${accession.revision}`}</Badge>}
          {head && current && <Badge tone="good">current</Badge>}
          {accession?.tombstone && <Badge tone="bad">tombstone</Badge>}
          {accession && <HoldMark address={address} />}
        </>
      }
      actions={
        isEntry(address) ? (
          <Link className="button" to={entryPlace(entryOf(address))}>
            Open in its archive
          </Link>
        ) : (
          accession && current && !accession.tombstone && !isDefinition(address) && <DeleteButton accession={accession} />
        )
      }
    >
      {accession && head && head.revision > accession.revision && (
        <Notice tone="warn">
          <p>
            This is an earlier revision. <Link to={documentPlace(address)}>Open the current one, {head.revision}</Link>
          </p>
        </Notice>
      )}
      <Loaded query={shown} failure="This document could not be opened">
        {(manifest) => <Tabs manifest={manifest} pinned={pinned} />}
      </Loaded>
    </Page>
  );
}

export function DocumentScreen() {
  const { account, get } = useParameters();
  const address = intake(account, get("node"), get("doc"));
  const pinned = revisionOf(get("revision"));
  if (pinned === undefined) return <Notice tone="bad" title={`revision: "${get("revision")}" is not a revision number`} />;
  return <Revision address={{ ...address, graphId: get("graph") || address.graphId }} pinned={pinned} />;
}
