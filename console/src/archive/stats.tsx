import { useQuery } from "@connectrpc/connect-query";
import { Link } from "react-router";
import { ArchiveService } from "@archive/archive_service_pb";
import { ClassificationStateSchema } from "@archive/classification_pb";
import { ProcessingStateSchema } from "@archive/entry_pb";
import { place } from "../store/places";
import { Section } from "../ui/page";
import { Loaded } from "../ui/status";
import { useBatches } from "../ui/table";
import { figure, nameOf, size, toneOf } from "../ui/text";

interface Bar {
  label: string;
  amount: bigint;
  to?: string;
}

function Chart({ title, bars, format }: { title: string; bars: Bar[]; format: (amount: bigint) => string }) {
  const [shown, more] = useBatches(bars);
  const most = bars.reduce((max, bar) => Math.max(max, Number(bar.amount)), 1);
  return (
    <Section title={title}>
      <ul className="chart">
        {shown.map(({ label, amount, to }) => (
          <li key={label}>
            {to ? <Link to={to}>{label}</Link> : <span>{label}</span>}
            <span className="track">
              {amount > 0n && <span className={`bar ${toneOf(label) ?? ""}`} style={{ width: `${(100 * Number(amount)) / most}%` }} />}
            </span>
            <span>{format(amount)}</span>
          </li>
        ))}
      </ul>
      {bars.length === 0 && <p className="quiet">Nothing yet.</p>}
      {more}
    </Section>
  );
}

/** What an entry that no job has taken up is called. */
export const unbridged = "NONE";

export function Stats({ account, archive }: { account: string; archive: string }) {
  const query = useQuery(ArchiveService.method.getArchiveStats, { accountId: account, archive });
  const filtered = (parameter: string, label: string, amount: bigint) => ({
    label,
    amount,
    to: place("/archive", { account, archive, [parameter]: label }),
  });
  return (
    <Loaded query={query}>
      {(stats) => (
        <>
          <dl className="figures">
            {Object.entries({
              Entries: figure(stats.entries),
              Versions: figure(stats.versions),
              "Current size": size(stats.currentBytes),
              "Retained size": size(stats.retainedBytes),
            }).map(([name, value]) => (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </div>
            ))}
          </dl>
          <div className="split">
            <Chart
              title="Entries by classification"
              format={figure}
              bars={stats.classifications.map((c) => filtered("state", nameOf(ClassificationStateSchema, c.state), c.entries))}
            />
            <Chart
              title="Entries by processing"
              format={figure}
              bars={stats.processing.map((p) => filtered("processing", nameOf(ProcessingStateSchema, p.state) || unbridged, p.entries))}
            />
            <Chart
              title="Size by rendition"
              format={size}
              bars={stats.renditions.map((r) => ({ label: r.name, amount: r.bytes })).sort((a, b) => Number(b.amount - a.amount))}
            />
          </div>
        </>
      )}
    </Loaded>
  );
}
