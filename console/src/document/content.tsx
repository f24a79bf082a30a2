import { useQuery } from "@tanstack/react-query";
import { useDeferredValue, useState } from "react";
import { useSearchParams } from "react-router";
import type { Manifest } from "@repo/manifest_pb";
import { flattenPart } from "../decode/flatten";
import { Lines } from "../decode/lines";
import { hasContent, partName, partQuery } from "../decode/part";
import { withValues } from "../store/places";
import { Choice, Field } from "../ui/form";
import { Empty, Loaded } from "../ui/status";
import { count } from "../ui/text";

export function ContentTab({ manifest }: { manifest: Manifest }) {
  const [params, setParams] = useSearchParams();
  const [typed, setTyped] = useState("");
  const sought = useDeferredValue(typed).toLowerCase();
  const parts = manifest.parts.filter(hasContent);
  const entry = parts.find((part) => partName(part) === params.get("part")) ?? parts[0];
  const query = useQuery({ ...partQuery(manifest, entry), select: flattenPart });
  if (!entry) return <Empty>This revision has no content.</Empty>;
  return (
    <>
      <div className="fields">
        <Choice
          label="Part"
          value={partName(entry)}
          options={parts.map(partName).map((name) => [name, name])}
          onChange={(event) => setParams(withValues({ part: event.target.value }, params))}
        />
        <Field label="Only fields that hold" value={typed} onChange={(event) => setTyped(event.target.value)} />
      </div>
      <Loaded query={query} failure="This part could not be decoded">
        {({ lines }) => {
          const found = sought ? lines.filter((line) => `${line.path} ${line.value}`.toLowerCase().includes(sought)) : lines;
          return (
            <>
              {found.length > 0 ? <Lines all={found} /> : <Empty>No field matches.</Empty>}
              <p className="quiet">
                {count(lines.length, "field")}. The part and the schemas that its revision retained have passed their SHA-256 in this
                browser.
              </p>
            </>
          );
        }}
      </Loaded>
    </>
  );
}
