import { fromBinary } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { type ItemError, ItemErrorSchema } from "@repo/error_pb";

/** The store's own account of an error, if it came from the store. */
export function itemOf(error: unknown): ItemError | undefined {
  return ConnectError.from(error).findDetails(ItemErrorSchema)[0];
}

export function errorOf(item: ItemError): ConnectError {
  return new ConnectError(item.message, item.code, undefined, [{ desc: ItemErrorSchema, value: item }]);
}

/** The error in an answer of an HTTP route. One that is not protobuf comes from something in between. */
export function routeError(status: number, contentType: string | null, body: ArrayBuffer): ConnectError {
  return contentType === "application/proto"
    ? errorOf(fromBinary(ItemErrorSchema, new Uint8Array(body)))
    : new ConnectError(`the host answered HTTP ${status}`, Code.Unavailable);
}

/** A status code as gRPC spells it. */
export function codeName(code: Code): string {
  return Code[code].replace(/\B[A-Z]/g, "_$&").toUpperCase();
}
