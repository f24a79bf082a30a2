import { useMutation } from "@tanstack/react-query";
import { ChevronDown, ChevronRight } from "lucide-react";
import { useState } from "react";
import { Field } from "../ui/form";
import { Empty, Failure, Loading } from "../ui/status";
import { useBatches } from "../ui/table";
import { count } from "../ui/text";
import { type Browsing, ConceptDetail } from "./concept";
import { findConcepts, labelOf, readScheme, type Scheme } from "./scheme";

/** A branch opens only when asked to, so a scheme with a cycle still ends. */
function Branch({ id, ...browsing }: Browsing & { id: string }) {
  const [open, setOpen] = useState(false);
  const [label, narrower] = [labelOf(browsing.scheme, id), browsing.scheme.narrower.get(id) ?? []];
  return (
    <li>
      <button
        className="icon"
        disabled={narrower.length === 0}
        aria-expanded={open}
        aria-label={`Narrower than ${label}`}
        onClick={() => setOpen(!open)}
      >
        {open ? <ChevronDown /> : <ChevronRight />}
      </button>
      <button className="link" aria-pressed={browsing.chosen === id} onClick={() => browsing.choose(id)}>
        {label}
      </button>
      {open && <Branches ids={narrower} {...browsing} />}
    </li>
  );
}

function Branches({ ids, ...browsing }: Browsing & { ids: string[] }) {
  const [shown, more] = useBatches(ids);
  return (
    <ul className="tree">
      {shown.map((id) => (
        <Branch key={id} id={id} {...browsing} />
      ))}
      {more && <li>{more}</li>}
    </ul>
  );
}

function Browser({ scheme }: { scheme: Scheme }) {
  const [sought, setSought] = useState("");
  const [chosen, choose] = useState("");
  const [found, concept] = [findConcepts(scheme, sought), scheme.concepts.get(chosen)];
  const browsing = { scheme, chosen, choose };
  return (
    <div className="split">
      <div className="stack">
        <p>
          <strong>{scheme.id || "A scheme without an id"}</strong> {scheme.version && `version ${scheme.version}`},{" "}
          {count(scheme.concepts.size, "concept")}
        </p>
        <Field label="Find a concept" value={sought} onChange={(event) => setSought(event.target.value)} />
        {found.length > 0 ? <Branches ids={found} {...browsing} /> : <Empty>No concept matches.</Empty>}
      </div>
      {concept ? <ConceptDetail concept={concept} {...browsing} /> : <Empty>Choose a concept.</Empty>}
    </div>
  );
}

export function Hierarchy() {
  const read = useMutation({ mutationFn: readScheme });
  const give = (source: File | string | undefined) => (source ? read.mutate(source) : read.reset());
  return (
    <>
      <p className="quiet">Your file stays in the browser. The host may have mounted another version of it.</p>
      <div className="fields">
        <Field label="A .binpb or .pb file" type="file" accept=".binpb,.pb" onChange={(event) => give(event.target.files?.[0])} />
        <Field label="Or its bytes in base64" onChange={(event) => give(event.target.value)} />
      </div>
      {read.isPending && <Loading />}
      {read.isError && <Failure error={read.error} title="This is not an encoded ConceptScheme" />}
      {read.data && <Browser key={read.submittedAt} scheme={read.data} />}
    </>
  );
}
