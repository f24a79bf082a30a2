import { useQuery } from "@connectrpc/connect-query";
import { Link } from "react-router";
import { ArchiveService } from "@archive/archive_service_pb";
import { ClassificationStateSchema, FormatSchema } from "@archive/classification_pb";
import {
  BridgeStatusSchema,
  type EntryInfo,
  type EntryManifest,
  ProcessingStateSchema,
  type Rendition,
  RenditionState,
  RenditionStateSchema,
} from "@archive/entry_pb";
import { OperationLink } from "../document/overview";
import { Preview } from "../files/preview";
import { renditionFile, renditionName } from "../files/stored";
import { HoldMark } from "../jobs/holds";
import { entryPlace, place, revisionOf, useParameters } from "../store/places";
import { Page, Section } from "../ui/page";
import { Pages } from "../ui/pages";
import { Loaded, Notice } from "../ui/status";
import { Facts, Table } from "../ui/table";
import { Badge, Digest, nameOf, ownerText, size, State, Time } from "../ui/text";

function Findings({ entry: { classification, processing, fields } }: { entry: EntryInfo }) {
  return (
    <div className="split">
      <Section title="Classification" actions={<State of={ClassificationStateSchema} is={classification?.state} />}>
        <Facts
          of={{
            Title: fields?.title,
            Format: nameOf(FormatSchema, classification?.format ?? 0),
            "Media type": classification?.mediaType,
            Declared: nameOf(FormatSchema, classification?.declared?.format ?? 0),
            Evidence: classification?.evidence?.basis || "none",
          }}
        />
      </Section>
      <Section title="Processing" actions={<State of={ProcessingStateSchema} is={processing?.state} />}>
        {processing?.reason && <p>{processing.reason}</p>}
        {processing?.results.map((result) => (
          <p key={result.bridge}>
            {result.bridge} <State of={BridgeStatusSchema} is={result.status} /> {[result.reason, ...result.notes].join(" ")}
          </p>
        ))}
        {!processing?.reason && !processing?.results.length && <p className="quiet">No job has results for this version.</p>}
      </Section>
    </div>
  );
}

function Provenance({ of: { written, bridged, derivedFromSha256 } }: { of: Rendition }) {
  return (
    <>
      version {written?.revision}, by {ownerText(written?.owner)} {bridged && <Badge>bridged</Badge>}
      {derivedFromSha256 && (
        <div className="quiet">
          from the original <code title={derivedFromSha256}>{derivedFromSha256.slice(0, 12)}</code>
        </div>
      )}
    </>
  );
}

function Version({ manifest: { entry, renditions, accession } }: { manifest: EntryManifest }) {
  const { params, get } = useParameters();
  const present = renditions.filter((rendition) => rendition.state === RenditionState.PRESENT);
  const named = (name: string) => present.find((rendition) => renditionName(rendition) === name);
  const chosen = named(get("rendition")) ?? named("original") ?? present[0];
  const [file, text] = [chosen, named("text")].map((rendition) => rendition && renditionFile(accession, entry, rendition));
  return (
    <>
      {entry && !entry.deleted && <Findings entry={entry} />}
      <Section title="Renditions">
        <Table
          label="Renditions"
          rows={renditions}
          current={(r) => r === chosen}
          empty="This version has no rendition."
          columns={{
            Rendition: (r) =>
              r.state === RenditionState.PRESENT ? (
                <Link to={place("/entry", { rendition: renditionName(r) }, params)} replace>
                  {renditionName(r)}
                </Link>
              ) : (
                renditionName(r)
              ),
            State: (r) => (
              <>
                <State of={RenditionStateSchema} is={r.state} /> {r.deletedReason}
              </>
            ),
            Size: (r) => size(r.sizeBytes),
            "SHA-256": (r) => <Digest hex={r.sha256} />,
            Provenance: (r) => <Provenance of={r} />,
          }}
        />
      </Section>
      {file && <Preview key={file.url} file={file} text={text} />}
      <Section title="Versions">
        <Pages method={ArchiveService.method.listVersions} input={{ address: entry?.address, pageSize: 25 }}>
          {(page) => (
            <Table
              label="Versions"
              rows={page.versions}
              current={(v) => v.entry?.version === entry?.version}
              columns={{
                Version: (v) => (
                  <>
                    <Link to={entryPlace(entry?.address, { version: v.entry?.version })}>Version {v.entry?.version}</Link>{" "}
                    {v.entry?.deleted && <Badge>DELETED</Badge>}
                  </>
                ),
                Committed: (v) => <Time at={v.entry?.committedAt} />,
                Renditions: (v) =>
                  v.renditions
                    .filter((r) => r.state === RenditionState.PRESENT)
                    .map(renditionName)
                    .join(", "),
                Caller: (v) => v.accession?.caller,
                Operation: (v) => <OperationLink of={v.accession} />,
              }}
            />
          )}
        </Pages>
      </Section>
    </>
  );
}

export function EntryScreen() {
  const { account, get } = useParameters();
  const [address, version] = [{ accountId: account, archive: get("archive"), entryId: get("entry") }, revisionOf(get("version"))];
  const query = useQuery(ArchiveService.method.getEntryManifest, { address, version }, { enabled: version !== undefined });
  if (version === undefined) return <Notice tone="bad" title={`version: "${get("version")}" is not a version number`} />;
  const { entry, accession } = query.data?.manifest ?? {};
  return (
    <Page
      title={address.entryId}
      about={
        <>
          <span>
            In the archive <Link to={place("/archive", { account, archive: address.archive })}>{address.archive}</Link>
          </span>
          {entry && <Badge>{`version ${entry.version}`}</Badge>}
          {entry?.deleted && <Badge>DELETED</Badge>}
          {accession?.address && <HoldMark address={accession.address} />}
        </>
      }
    >
      <Loaded query={query} failure="This entry could not be opened">
        {({ manifest }) => manifest && <Version manifest={manifest} />}
      </Loaded>
    </Page>
  );
}
