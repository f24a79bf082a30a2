// The operator's way into the `docket dev` whose data folder CONSOLE_DATA names.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseEnv } from "node:util";
import { create, type DescService, type MessageInitShape, toJsonString } from "@bufbuild/protobuf";
import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";
import { AccountService } from "@repo/account_service_pb";
import { Access, DocumentSchema } from "@repo/document_pb";
import { DocumentService, SaveDocumentRequestSchema, WriteAction } from "@repo/document_service_pb";
import { DocumentPart } from "@repo/manifest_pb";

export const dataDir = process.env["CONSOLE_DATA"] ?? "../.docket";
const variables: NodeJS.Dict<string> = { ...parseEnv(readFileSync(join(dataDir, "env"), "utf8")) };

export const env = (name: string) => variables[name] ?? "";
export const operatorHeaders = { Authorization: `Bearer ${env("DOCKET_TOKEN")}` };

const transport = createGrpcTransport({
  baseUrl: `http://${env("DOCKET_ADDR")}`,
  interceptors: [
    (next) => (request) => {
      request.header.set("Authorization", operatorHeaders.Authorization);
      return next(request);
    },
  ],
});

export const operator = <T extends DescService>(service: T) => createClient(service, transport);
export const documents = operator(DocumentService);

export async function makeAccount(accountId: string) {
  try {
    await operator(AccountService).createAccount({ accountId });
  } catch (error) {
    if (ConnectError.from(error).code !== Code.AlreadyExists) throw error;
  }
}

export function docket(account: string, ...args: string[]) {
  const program = fileURLToPath(new URL("../../.tools/docket", import.meta.url));
  return execFileSync(program, args, { env: { ...variables, DOCKET_ACCOUNT: account }, encoding: "utf8" });
}

function withFile(name: string, content: string, run: (path: string) => void) {
  const dir = mkdtempSync(join(tmpdir(), "docket-test"));
  try {
    writeFileSync(join(dir, name), content);
    run(join(dir, name));
  } finally {
    rmSync(dir, { recursive: true });
  }
}

/** Stores a file that everyone may read, and that is one byte too large for the browser to hash. Returns its size. */
export function saveStreamedFile(docId: string): number {
  const sizeBytes = (256 << 20) + 1;
  withFile(docId, docId, (path) => {
    truncateSync(path, sizeBytes);
    docket("lab", "put", path, "--id", docId);
  });
  docket("lab", "access", docId, "--read", "public");
  return sizeBytes;
}

/** Registers messages in the package lab.v1. */
export function pushSchema(account: string, messages: string, ...flags: string[]) {
  withFile("lab.proto", `syntax = "proto3"; package lab.v1; ${messages}`, (path) => docket(account, "schema", "push", path, ...flags));
}

/** Creates a document whose structured_data is given in JSON. */
export function saveJson(docId: string, structuredData: string) {
  const request = toJsonString(SaveDocumentRequestSchema, saveOf(docId, 0, {})).replace(
    '"document":{',
    `$&"structuredData":${structuredData},`,
  );
  withFile("save.json", request, (path) => docket("lab", "save", path));
}

export const address = (docId: string, accountId = "lab") => ({
  accountId,
  graphId: `intake:${accountId}`,
  graphAddressId: "files",
  docId,
});

/** A save of all that a document holds. Everyone may read it, and editors write it. */
export function saveOf(docId: string, expected: number, content: MessageInitShape<typeof DocumentSchema>, accountId = "lab") {
  const accessRules = [
    { identity: "public", access: Access.READ },
    { identity: "editors", access: Access.WRITE },
  ];
  const { ownership } = create(DocumentSchema, { ownership: { accountId, datasourceId: "files", accessRules } });
  const document = { ...create(DocumentSchema, content), docId, ownership };
  const parts = [
    DocumentPart.CORE,
    ...(content.blobBag ? [DocumentPart.BLOBS] : []),
    ...(content.parserResults ? [DocumentPart.PARSED] : []),
  ];
  return create(SaveDocumentRequestSchema, {
    operationId: randomUUID(),
    target: { case: "useDatasourceId", value: "files" },
    expected: { expected: expected ? { case: "revision", value: BigInt(expected) } : { case: "none", value: true } },
    document,
    writes: parts.map((part) => ({ selector: { part }, action: WriteAction.PUT })),
  });
}

export const save = (...args: Parameters<typeof saveOf>) => documents.saveDocument(saveOf(...args));

export const saveFile = (docId: string, filename: string, mimeType: string, data: Uint8Array) =>
  save(docId, 0, { blobBag: { blobs: [{ blobId: "original", filename, mimeType, data }] } });

export const revisionsOf = async (docId: string) => (await documents.listRevisions({ address: address(docId) })).revisions;
