import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { size } from "./text";

export interface Transfer {
  signal: AbortSignal;
  /** Takes the count of bytes so far. */
  report: (done: number) => void;
}

/** Runs long work on bytes, with its progress. Cancelling it, starting it again or leaving the page ends it. */
export function useTransfer<Input, Result>(work: (input: Input, transfer: Transfer) => Promise<Result>) {
  const [done, setDone] = useState(0);
  const running = useRef<AbortController>(null);
  const mutation = useMutation({
    gcTime: 0,
    mutationFn(input: Input) {
      running.current?.abort();
      running.current = new AbortController();
      const { signal } = running.current;
      let drawn = -Infinity;
      const report = (bytes: number) => {
        if (signal.aborted || performance.now() - drawn < 50) return;
        drawn = performance.now();
        setDone(bytes);
      };
      report(0);
      return work(input, { signal, report });
    },
  });
  useEffect(() => () => running.current?.abort(), []);
  return { ...mutation, done, cancel: () => running.current?.abort() };
}

export function Progress({ label, done, total }: { label: string; done: number; total: number }) {
  return (
    <label className="progress">
      <span>
        {label} {size(done)} of {size(total)}
      </span>
      <progress value={done} max={total || 1} />
    </label>
  );
}
