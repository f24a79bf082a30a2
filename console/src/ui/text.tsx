import type { DescEnum } from "@bufbuild/protobuf";
import { type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";
import { useMutation } from "@tanstack/react-query";
import { Check, Copy, ExternalLink } from "lucide-react";
import prettyBytes from "pretty-bytes";
import type { ReactNode } from "react";
import type { SaveOwner } from "@repo/address_pb";

export const size = (bytes: bigint | number) => prettyBytes(bytes, { binary: true });

export const figure = (number: bigint | number) => number.toLocaleString("en");

export const count = (number: bigint | number, one: string, many = `${one}s`) => `${figure(number)} ${Number(number) === 1 ? one : many}`;

/** An enum's value without its prefix. Zero has no name. */
export const nameOf = (kind: DescEnum, value: number) => (value === 0 ? "" : (kind.value[value]?.localName ?? String(value)));

export function ownerText(saved: SaveOwner | undefined): string {
  const owner = saved?.owner;
  if (owner?.case === "step") return `step ${owner.value.moduleId}`;
  return owner?.case === "intake" ? intakeText(owner.value) : "";
}

export const intakeText = (owner: { datasourceId: string; connectorId?: string }) =>
  owner.datasourceId + (owner.connectorId ? ` via ${owner.connectorId}` : "");

export function Time({ at }: { at: Timestamp | undefined }) {
  if (!at) return null;
  const exact = timestampDate(at).toISOString();
  return (
    <time dateTime={exact} title={exact}>
      {exact.slice(0, 16).replace("T", " ")} UTC
    </time>
  );
}

export function CopyButton({ text, what }: { text: string; what: string }) {
  const copy = useMutation({ mutationFn: () => navigator.clipboard.writeText(text) });
  return (
    <button
      type="button"
      className="icon"
      aria-label={`Copy ${what}`}
      title={`Copy ${what}`}
      onClick={() => copy.mutate()}
      onBlur={copy.reset}
    >
      {copy.isSuccess ? <Check /> : <Copy />}
    </button>
  );
}

export function Digest({ hex, whole }: { hex: string; whole?: boolean }) {
  if (!hex) return null;
  return (
    <span className="digest">
      <code title={hex}>{whole ? hex : hex.slice(0, 12)}</code>
      <CopyButton text={hex} what="the SHA-256" />
    </span>
  );
}

/** Links to another site by http or https. Any other address stays text. */
export function Outside({ to, children = to }: { to: string; children?: ReactNode }) {
  if (!/^https?:\/\//i.test(to) || !URL.canParse(to)) return to;
  return (
    <a href={to} target="_blank" rel="noopener noreferrer">
      {children} <ExternalLink />
    </a>
  );
}

const tones = {
  good: "PRESENT TYPED_VALID RESOLVED VERIFIED READY PRODUCED COMPLETED added",
  warn: "OPAQUE_ACCEPTED TOMBSTONED DECLARED PENDING DEFERRED CANCELLED PAUSED COMPLETED_WITH_FAILURES changed",
  bad: "DELETED CONFLICTED FAILED removed",
  info: "IDENTIFIED RUNNING",
};

export type Tone = keyof typeof tones;

export const toneOf = (name: string) => Object.entries(tones).find(([, names]) => names.split(" ").includes(name))?.[0];

export function Badge({ children, tone }: { children: string; tone?: Tone }) {
  return children ? <span className={`badge ${tone ?? toneOf(children) ?? ""}`}>{children}</span> : null;
}

export const State = ({ of, is }: { of: DescEnum; is: number | undefined }) => <Badge>{nameOf(of, is ?? 0)}</Badge>;
