import { type ReactNode, useState } from "react";
import { figure } from "./text";

const batch = 250;

/** Shows a long list a batch at a time, so that a page never holds more than was asked for. */
export function useBatches<T>(all: T[]): [shown: T[], more: ReactNode] {
  const [limit, setLimit] = useState(batch);
  const more = all.length > limit && (
    <button className="more" onClick={() => setLimit(limit * 2)}>
      Show more ({figure(all.length - limit)} left)
    </button>
  );
  return [all.slice(0, limit), more];
}

interface Props<Row> {
  label: string;
  rows: Row[];
  /** Each column's cell, by its heading. */
  columns: Record<string, (row: Row) => ReactNode>;
  empty?: ReactNode;
  current?: (row: Row) => boolean;
}

export function Table<Row>({ label, rows, columns, empty, current }: Props<Row>) {
  const [shown, more] = useBatches(rows);
  if (rows.length === 0) return <p className="empty">{empty}</p>;
  const cells = Object.entries(columns);
  return (
    <div className="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {cells.map(([heading]) => (
              <th key={heading} scope="col">
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map((row, i) => (
            <tr key={i} aria-current={current?.(row) || undefined}>
              {cells.map(([heading, cell]) => (
                <td key={heading} data-heading={heading}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {more}
    </div>
  );
}

/** Names and values. One without a value is left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(of).map(
        ([name, value]) =>
          Boolean(value) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
