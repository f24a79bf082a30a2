import { type DescField, type DescMessage, fromBinary, getOption, isMessage, type Message, ScalarType, toJson } from "@bufbuild/protobuf";
import { isReflectMessage, reflect, type ReflectMessage } from "@bufbuild/protobuf/reflect";
import { base64Encode, WireType } from "@bufbuild/protobuf/wire";
import { type Any, AnySchema, TimestampSchema } from "@bufbuild/protobuf/wkt";
import { ConceptRefSchema } from "@concepts/concept_ref_pb";
import { DocumentSchema } from "@repo/document_pb";
import { field as fieldRules } from "@validate/validate_pb";
import type { Part } from "./part";

/** One field that is set. No two lines of a message have the same path. */
export interface Line {
  path: string;
  value: string;
  /** Whether the value is a string's own text. */
  text?: boolean;
  /** Tells apart values that are not shown. */
  hidden?: string;
}

export interface Flattened {
  lines: Line[];
  tags: Line[];
}

const under = (path: string, name: string) => (path ? `${path}.${name}` : name);

const isVector = (field: DescField) => field.scalar === ScalarType.FLOAT || field.scalar === ScalarType.DOUBLE;

/** A float arrives as a double, whose digits past its own are noise. */
function scalarText(field: DescField, value: unknown): string {
  if (field.scalar !== ScalarType.FLOAT || typeof value !== "number") return String(value);
  for (let digits = 6; digits < 10; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
  return String(value);
}

class Flattening implements Flattened {
  readonly lines: Line[] = [];
  readonly tags: Line[] = [];

  constructor(private readonly part?: Part) {}

  message(path: string, message: ReflectMessage) {
    const [before, plain] = [this.lines.length, message.message];
    if (isMessage(plain, AnySchema)) {
      this.any(path, plain);
    } else if (
      isMessage(plain, TimestampSchema) &&
      plain.seconds >= 0n &&
      plain.seconds < 253402300800n &&
      plain.nanos >= 0 &&
      plain.nanos < 1e9
    ) {
      this.lines.push({ path, value: toJson(TimestampSchema, plain) });
    } else {
      for (const field of message.sortedFields) if (message.isSet(field)) this.field(under(path, field.name), message, field);
    }
    const seen = new Map<number, number>();
    for (const { no, wireType, data } of message.getUnknown() ?? []) {
      const index = seen.get(no) ?? 0;
      seen.set(no, index + 1);
      this.lines.push({
        path: under(path, `(unknown field ${no})[${index}]`),
        value: `${WireType[wireType]}, base64 ${base64Encode(data)}`,
      });
    }
    if (path && this.lines.length === before) this.lines.push({ path, value: "{}" });
  }

  field(path: string, message: ReflectMessage, field: DescField) {
    if (field.fieldKind === "map") {
      const entries = [...message.get(field)].map(([key, value]) => ({
        key: typeof key === "string" ? JSON.stringify(key) : String(key),
        value,
      }));
      for (const { key, value } of entries.sort((a, b) => (a.key < b.key ? -1 : 1))) this.value(`${path}[${key}]`, field, value);
    } else if (field.fieldKind !== "list") {
      this.value(path, field, message.get(field));
    } else if (isVector(field)) {
      this.lines.push({ path, value: `[${[...message.get(field)].map((each) => scalarText(field, each)).join(", ")}]` });
    } else {
      for (const [i, value] of message.get(field).entries()) this.value(`${path}[${i}]`, field, value);
    }
  }

  value(path: string, field: DescField, value: unknown) {
    if (isReflectMessage(value)) {
      if (isMessage(value.message, ConceptRefSchema) && getOption(field, fieldRules).conceptSchemes.length > 0) {
        this.tags.push({ path, value: `${value.message.schemeId}:${value.message.conceptId}` });
      }
      this.message(path, value);
    } else if (value instanceof Uint8Array) {
      this.lines.push({ path, value: `base64 ${base64Encode(value)}` });
    } else {
      this.lines.push({
        path,
        value: field.enum?.value[Number(value)]?.name ?? scalarText(field, value),
        text: field.scalar === ScalarType.STRING,
      });
    }
  }

  /**
   * The part has passed its SHA-256, so each payload is the very one that was admitted at this place: under
   * the schema that the part's entry names for its type, unless the entry lists it as opaque.
   */
  any(path: string, { typeUrl, value }: Any) {
    const opaque = this.part?.entry.opaqueValues.some((each) => each.typeUrl === typeUrl && each.sizeBytes === BigInt(value.length));
    const type = opaque ? undefined : this.part?.types.get(typeUrl.slice(typeUrl.lastIndexOf("/") + 1));
    if (!type) {
      this.lines.push({ path, value: `${typeUrl} (${value.length} bytes, not decoded)`, hidden: base64Encode(value) });
      return;
    }
    this.lines.push({ path: under(path, "@type"), value: typeUrl });
    this.message(type.typeName === AnySchema.typeName ? under(path, "value") : path, reflect(type, fromBinary(type, value), false));
  }
}

/** Spells a message out as one line for each field that is set. Only a part's own schemas open an Any. */
export function flatten(type: DescMessage, message: Message, part?: Part): Flattened {
  const flattening = new Flattening(part);
  flattening.message("", reflect(type, message, false));
  return { lines: flattening.lines, tags: flattening.tags };
}

export const flattenPart = (part: Part | null): Flattened => (part ? flatten(DocumentSchema, part.content, part) : { lines: [], tags: [] });
