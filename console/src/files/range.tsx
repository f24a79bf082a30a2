import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Field } from "../ui/form";
import { Empty, Loaded } from "../ui/status";
import { Badge, figure } from "../ui/text";
import { bytesQuery, type Check } from "./read";
import type { StoredFile } from "./stored";

export const previewBytes = 65536n;

export function Checked({ how }: { how: Check }) {
  if (how === "unverified") return <Badge tone="warn">unverified</Badge>;
  return <Badge tone="good">{how === "whole" ? "whole file, SHA-256 matches" : "range verified by the store"}</Badge>;
}

/** Reads bytes as UTF-8, if that is what they are. A range may begin and end inside a character. */
function textOf(bytes: Uint8Array, whole: boolean): string | undefined {
  const start = whole ? 0 : bytes.subarray(0, 4).findIndex((byte) => (byte & 0xc0) !== 0x80);
  try {
    return start < 0 || bytes.includes(0)
      ? undefined
      : new TextDecoder("utf-8", { fatal: true }).decode(bytes.subarray(start), { stream: !whole });
  } catch {
    return undefined;
  }
}

function hexOf(bytes: Uint8Array, offset: bigint): string {
  return Array.from({ length: Math.ceil(bytes.length / 16) }, (_, row) => {
    const some = [...bytes.subarray(row * 16, row * 16 + 16)];
    const digits = some.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const letters = String.fromCharCode(...some).replace(/[^ -~]/g, ".");
    return `${(offset + BigInt(row * 16)).toString(16).padStart(8, "0")}  ${digits.padEnd(47)}  ${letters}`;
  }).join("\n");
}

/** The start of a span of a file, as text or else in hex. Markup is text like any other. */
export function Span({ file, start, end }: { file: StoredFile; start: bigint; end: bigint }) {
  const query = useQuery(bytesQuery(file, { offset: start, length: end - start < previewBytes ? end - start : previewBytes }));
  return (
    <Loaded query={query}>
      {({ bytes, check }) => {
        if (bytes.length === 0) return <Empty>There are no bytes here.</Empty>;
        const text = textOf(bytes, check === "whole");
        return (
          <>
            <pre className={text === undefined ? "" : "wrap"}>{text ?? hexOf(bytes, start)}</pre>
            <p className="quiet">
              Bytes {figure(start)} to {figure(start + BigInt(bytes.length))} of {figure(file.size)} <Checked how={check} />
            </p>
          </>
        );
      }}
    </Loaded>
  );
}

export function RangePreview({ file }: { file: StoredFile }) {
  const [start, setStart] = useState(0n);
  const move = (form: FormData) => setStart(BigInt(Number(form.get("offset"))));
  return (
    <>
      {file.size > previewBytes && (
        <form key={start} className="fields" aria-label="Range" action={move}>
          <Field label="From byte" name="offset" type="number" min={0} max={String(file.size - 1n)} defaultValue={String(start)} required />
          <button>Show</button>
          <button type="button" disabled={start + previewBytes >= file.size} onClick={() => setStart(start + previewBytes)}>
            Next 64 KiB
          </button>
        </form>
      )}
      <Span file={file} start={start} end={file.size} />
    </>
  );
}
