import { FileUp } from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";
import { Notice } from "../ui/status";
import { size } from "../ui/text";

/** Takes a file from its picker, or one that is dropped anywhere on the page. */
export function Drop({ file, disabled, choose }: { file: File | undefined; disabled: boolean; choose: (file: File) => void }) {
  const [over, setOver] = useState(false);
  const [refusal, setRefusal] = useState("");
  const take = (files: FileList | null | undefined, folder = false) => {
    const one = files?.[0];
    const tooMuch = folder || (files?.length ?? 0) > 1;
    setRefusal(tooMuch ? 'This page takes one file at a time; "docket put" stores a whole folder' : "");
    if (one && !tooMuch) choose(one);
  };
  const drag = useEffectEvent((event: DragEvent) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault(); // or the browser would leave the page for the file
    setOver(event.type === "dragover" && !disabled);
    if (event.type === "drop" && !disabled) take(event.dataTransfer.files, event.dataTransfer.items[0]?.webkitGetAsEntry()?.isDirectory);
  });
  useEffect(() => {
    const listening = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) addEventListener(type, drag, { signal: listening.signal });
    return () => listening.abort();
  }, []);
  return (
    <>
      <label className={over ? "drop over" : "drop"}>
        <FileUp />
        <strong>{file?.name ?? "Drop a file here, or choose one"}</strong>
        {file && <span className="quiet">{size(file.size)}</span>}
        <input
          type="file"
          aria-label="File"
          disabled={disabled}
          onChange={(event) => {
            take(event.target.files);
            event.target.value = ""; // so that the same file can be chosen again once it has changed
          }}
        />
      </label>
      {refusal && <Notice tone="bad" title={refusal} />}
    </>
  );
}
