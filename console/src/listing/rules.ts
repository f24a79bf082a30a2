import { pathToString } from "@bufbuild/protobuf/reflect";
import { createValidator } from "@bufbuild/protovalidate";
import { type ListDocumentsRequest, ListDocumentsRequestSchema } from "@repo/document_service_pb";

const validator = createValidator();

/** Runs the contract's own rules, as the store would, and names each field that breaks one. */
export function brokenRules(request: ListDocumentsRequest): string[] {
  const { violations = [] } = validator.validate(ListDocumentsRequestSchema, request);
  return violations.map(({ field, message }) => `${pathToString(field).replace(/^filter\./, "")}: ${message}`);
}
