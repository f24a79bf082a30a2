import { configureTextEncoding, getTextEncoding } from "@bufbuild/protobuf/wire";

/** Has messages decode to just what was stored, in the two cases where JavaScript's defaults lose something. */
export function decodeExactly() {
  // A leading U+FEFF would be dropped from every string, which turns one document's id into another's.
  const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
  configureTextEncoding({ ...getTextEncoding(), decodeUtf8: (bytes) => utf8.decode(bytes) });
  // A map is a plain object, whose inherited setter would swallow an entry of this name.
  Reflect.deleteProperty(Object.prototype, "__proto__");
}
