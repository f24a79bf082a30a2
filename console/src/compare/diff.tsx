import { structuredPatch } from "diff";
import { useMemo, useState } from "react";
import type { Line } from "../decode/flatten";
import { LineText, LongText } from "../decode/lines";
import { Field } from "../ui/form";
import { useBatches } from "../ui/table";
import { count } from "../ui/text";
import { align, differs, type Pair } from "./changes";

/** Past this many changed lines, a text's two versions are shown whole, since a diff's time grows with the square of it. */
const maxEditLength = 1000;

function TextDiff({ path, rows }: { path: string; rows: string[] }) {
  const [shown, more] = useBatches(rows);
  return (
    <>
      <div>
        <span className="path">{path}</span>, line by line:
      </div>
      {shown.map((row, i) => {
        const Row = row.startsWith("+") ? "ins" : row.startsWith("-") ? "del" : "div";
        return (
          <Row key={i} className="inner">
            <LongText text={row.slice(1)} />
          </Row>
        );
      })}
      {more}
    </>
  );
}

function Change({ before, after }: Pair<Line>) {
  const changed = differs({ before, after });
  const rows = useMemo(() => {
    if (!changed || !before?.text || !after?.text || !before.value.includes("\n")) return undefined;
    const patch = structuredPatch("", "", before.value, after.value, "", "", { context: 2, maxEditLength });
    return patch?.hunks.flatMap((hunk) => [
      ` … line ${hunk.newStart}`,
      ...hunk.lines.map((line) => (line.startsWith("\\") ? " … the text ends here, with no line break" : line)),
    ]);
  }, [changed, before, after]);
  if (rows && after) return <TextDiff path={after.path} rows={rows} />;
  const New = changed ? "ins" : "div";
  return (
    <>
      {changed && before && (
        <del>
          <LineText line={before} />
        </del>
      )}
      {after && (
        <New>
          <LineText line={after} />
        </New>
      )}
    </>
  );
}

export function Diff({ before, after }: { before: Line[]; after: Line[] }) {
  const [whole, setWhole] = useState(false);
  const [all, changed] = useMemo(() => {
    const pairs = align(before, after, (line) => line.path);
    return [pairs, pairs.filter(differs)];
  }, [before, after]);
  const [shown, more] = useBatches(whole ? all : changed);
  if (all.length === 0) return <p className="quiet">Neither revision has any.</p>;
  return (
    <>
      <div className="row apart">
        <p className="quiet">
          {changed.length > 0 ? `${count(changed.length, "change")} in` : "No change in"} {count(all.length, "line")}.
        </p>
        <Field label="Show unchanged lines" type="checkbox" checked={whole} onChange={() => setWhole(!whole)} />
      </div>
      {shown.length > 0 && (
        <div className="lines diff">
          {shown.map((pair) => (
            <Change key={(pair.after ?? pair.before)?.path} {...pair} />
          ))}
          {more}
        </div>
      )}
    </>
  );
}
