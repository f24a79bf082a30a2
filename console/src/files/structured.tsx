import { Fragment, useState } from "react";
import { type DatasetField, type DatasetSchema, type Member, MemberKindSchema, type Outline } from "@archive/renditions_pb";
import { Notice } from "../ui/status";
import { Table } from "../ui/table";
import { count, Digest, figure, nameOf, size, Time } from "../ui/text";
import { Span } from "./range";
import type { StoredFile } from "./stored";

export function OutlineView({ outline, text }: { outline: Outline; text?: StoredFile }) {
  const [chosen, choose] = useState(outline.sections[0]);
  return (
    <div className="split">
      <div className="stack">
        <Table
          label="Outline"
          rows={outline.sections}
          current={(section) => section === chosen}
          empty="The text has no sections."
          columns={{
            Section: (s) => (
              <button className="link" style={{ marginLeft: `${Math.min(s.depth, 8)}em` }} onClick={() => choose(s)}>
                {s.depth === 0 ? "The whole text" : `${s.id} ${s.title}`}
              </button>
            ),
            Tokens: (s) => figure(s.tokenEstimate),
          }}
        />
        {outline.cut && <Notice tone="warn" title="Later headings are left out" />}
      </div>
      <div className="stack">{chosen && (text ? <Span file={text} start={chosen.start} end={chosen.end} /> : <p>{chosen.excerpt}</p>)}</div>
    </div>
  );
}

export function MembersView({ members }: { members: Member[] }) {
  return (
    <Table
      label="Members"
      rows={members}
      empty="It holds nothing."
      columns={{
        Path: (m) => <code>{m.linkTarget ? `${m.path} → ${m.linkTarget}` : m.path}</code>,
        Kind: (m) => nameOf(MemberKindSchema, m.kind).toLowerCase(),
        Size: (m) => size(m.sizeBytes),
        Modified: (m) => <Time at={m.modifiedAt} />,
        "SHA-256": (m) => <Digest hex={m.sha256} />,
      }}
    />
  );
}

const columnsOf = (fields: DatasetField[], prefix = ""): DatasetField[] =>
  fields.flatMap((field) => [{ ...field, name: prefix + field.name }, ...columnsOf(field.fields, `${prefix}${field.name}.`)]);

export function DatasetView({ schema }: { schema: DatasetSchema }) {
  return (schema.sheets.length > 0 ? schema.sheets : [schema]).map((table, i) => (
    <Fragment key={i}>
      <h3>
        {[table.sheet, count(table.fields.length, "column"), table.rowCount === undefined ? "" : count(table.rowCount, "row")]
          .filter(Boolean)
          .join(", ")}
      </h3>
      <Table
        label="Columns"
        rows={columnsOf(table.fields)}
        empty="It has no columns."
        columns={{ Column: (f) => <code>{f.name}</code>, Type: (f) => f.type, "May be null": (f) => (f.nullable ? "yes" : "no") }}
      />
      {table.notes.map((note, j) => (
        <p key={j} className="quiet">
          {note}
        </p>
      ))}
    </Fragment>
  ));
}
