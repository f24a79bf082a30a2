import { useState } from "react";
import { useBatches } from "../ui/table";
import { figure } from "../ui/text";
import type { Line } from "./flatten";

const firstCharacters = 2000;

/** Shows the start of a long text, and more when asked. */
export function LongText({ text }: { text: string }) {
  const [limit, setLimit] = useState(firstCharacters);
  if (text.length <= limit) return text;
  return (
    <>
      {text.slice(0, limit)}…{" "}
      <button className="link" onClick={() => setLimit(limit * 8)}>
        more ({figure(text.length - limit)} characters left)
      </button>
    </>
  );
}

export function LineText({ line }: { line: Line }) {
  return (
    <>
      <span className="path">{line.path}</span> ={" "}
      <span className={line.text ? "string" : "scalar"}>
        {line.text && '"'}
        <LongText text={line.value} />
        {line.text && '"'}
      </span>
    </>
  );
}

export function Lines({ all }: { all: Line[] }) {
  const [shown, more] = useBatches(all);
  return (
    <div className="lines">
      {shown.map((line) => (
        <div key={line.path}>
          <LineText line={line} />
        </div>
      ))}
      {more}
    </div>
  );
}
