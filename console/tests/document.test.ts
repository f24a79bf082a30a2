import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { ValidationMode } from "@repo/document_service_pb";
import { documentPage, expect, fill, follow, press, rows, section, tamper, test } from "./fixtures";
import { documents, pushSchema, save, saveJson, saveOf } from "./store";

const packed = (type: string, fields: BinaryWriter) => ({ typeUrl: `type.googleapis.com/lab.v1.${type}`, value: fields.finish() });
const text = (value: string) => new BinaryWriter().tag(1, WireType.LengthDelimited).string(value);

test("each revision is decoded with the schema that it retained, and unknown fields are listed", async ({ page }) => {
  pushSchema("lab", "message Note { string old_name = 1; }");
  await save("note", 0, { structuredData: packed("Note", text("first").tag(9, WireType.Varint).int32(7)) });
  pushSchema("lab", "message Note { string new_name = 1; int32 count = 9; }", "--allow-breaking");
  await save("note", 1, { structuredData: packed("Note", text("second").tag(9, WireType.Varint).int32(7)) });

  await page.goto(documentPage("note", { revision: "1" }));
  await expect(rows(page, "Parts")).toHaveText([/CORE.*PRESENT.* B.*[0-9a-f]{12}.*revision 1.*files/]);
  await expect(section(page, "Validation")).toContainText(/TYPED_VALID.*lab\.v1\.Note/);
  await follow(page, "CORE");
  await expect(page.getByText('structured_data.old_name = "first"')).toBeVisible();
  await expect(page.getByText("structured_data.(unknown field 9)[0] = Varint, base64 Bw==")).toBeVisible();

  await page.goto(documentPage("note", { revision: "2", compare: "1" }));
  await expect(section(page, "CORE").locator("del")).toHaveText([/old_name = "first"/, /unknown field 9/]);
  await expect(section(page, "CORE").locator("ins")).toHaveText([/new_name = "second"/, /count = 7/]);

  await tamper(page, "GetSchemaDescriptor", "old_name", "bad_name");
  await page.reload();
  await expect(section(page, "CORE").getByRole("alert")).toContainText(/Revision 1 could not be read.*the schema hashes to/);
  await expect(rows(page, "Parts")).toHaveText([/CORE.*changed size, SHA-256, writing revision, schemas/]);
  await tamper(page, "ReadDocument", "second", "forged");
  await page.goto(documentPage("note", { tab: "content" }));
  await expect(page.getByRole("alert")).toContainText("the part CORE hashes to");
});

test("every kind of field has its line", async ({ page }) => {
  const imports = ["any", "duration", "struct", "wrappers"].map((name) => `import "google/protobuf/${name}.proto";`).join("");
  pushSchema(
    "lab",
    `${imports} message Empty {} message Kinds { google.protobuf.Any inner = 1; google.protobuf.Struct free = 2; google.protobuf.Int32Value boxed = 3;
    map<string, string> names = 4; map<int64, Empty> numbered = 5; oneof choice { bool flag = 6; } uint64 large = 7; bytes raw = 8; google.protobuf.Duration span = 9;
    repeated float vector = 10; }`,
  );
  const kinds = `"@type": "type.googleapis.com/lab.v1.Kinds"`;
  saveJson(
    "kinds",
    `{${kinds}, "inner": {${kinds}, "large": "18446744073709551615"}, "free": {"a": [null]}, "boxed": 0, "names": {"__proto__": "kept", "b": ""},
    "numbered": {"-1": {}}, "flag": false, "raw": "AP8=", "span": "2s", "vector": [0.1, 16777216, -1e-7]}`,
  );
  await page.goto(documentPage("kinds", { tab: "content" }));
  await fill(page, { "Only fields that hold": "structured_data" });
  await expect(page.locator(".lines > div")).toHaveText(
    [
      "@type = type.googleapis.com/lab.v1.Kinds",
      "inner.@type = type.googleapis.com/lab.v1.Kinds",
      "inner.large = 18446744073709551615",
      'free.fields["a"].list_value.values[0].null_value = NULL_VALUE',
      "boxed = {}",
      'names["__proto__"] = "kept"',
      'names["b"] = ""',
      "numbered[-1] = {}",
      "flag = false",
      "raw = base64 AP8=",
      "span.seconds = 2",
      "vector = [0.1, 16777216, -1e-7]",
    ].map((line) => `structured_data.${line}`),
  );
});

test("an Any that no schema admitted stays closed, even once its type is registered", async ({ page }) => {
  for (const [revision, value] of ["one", "two"].entries()) {
    const request = saveOf("sealed", revision, { parserResults: { ocr: { result: packed("Later", text(value)) } } });
    await documents.saveDocument({
      ...request,
      $typeName: undefined,
      validationMode: ValidationMode.OPAQUE_ALLOWED,
      opaqueAttestations: [{ fieldPath: 'parser_results["ocr"].result', typeUrl: "type.googleapis.com/lab.v1.Later" }],
    });
  }
  pushSchema("lab", "message Later { string text = 1; }");
  await page.goto(documentPage("sealed", { revision: "2", compare: "1" }));
  const closed = 'parser_results["ocr"].result = type.googleapis.com/lab.v1.Later (5 bytes, not decoded)';
  await expect(section(page, "PARSED").locator("del, ins")).toHaveText([closed, closed]);
});

test("a comparison opens from the history, swaps and closes", async ({ page }) => {
  await page.goto("document?account=demo-research&node=papers&doc=tape&tab=history");
  await expect(rows(page, "Revisions")).toHaveText([/Revision 2/, /Revision 1/]);
  await follow(rows(page, "Revisions"), "Compare");
  await expect(page).toHaveURL(/revision=2&compare=1$/);
  await expect(rows(page, "Parts")).toHaveText([/CORE.*changed/, /PARSED.*unchanged/]);
  await expect(section(page, "Concept tags").locator("ins")).toHaveText(["structured_data.topics[0] = demo-topics:magnetic-media"]);
  await expect(section(page, "Search metadata")).toContainText("No change");
  await section(page, "Outbound links").getByLabel("Show unchanged").check();
  await expect(section(page, "Outbound links")).toContainText('doc_id = "erasure-codes"');
  await expect(section(page, "Outbound links")).not.toContainText("RESOLVED");

  await follow(page, "Swap");
  await expect(section(page, "Concept tags").locator("del")).toHaveCount(1);
  await follow(page, "Close");
  await expect(page).toHaveURL(/revision=1&tab=history$/);
  await follow(page.getByRole("navigation", { name: "Document" }), "Compare");
  for (const [asked, refusal] of Object.entries({
    1: "compare: 1 is the revision that is shown",
    x: 'compare: "x" is not a revision',
    9: "Revision 9 could not be read",
  })) {
    await fill(page, { "Compare revision 1 with": asked });
    await press(page, "Compare");
    await expect(page.getByRole("alert")).toContainText(refusal);
  }
});

test("a comparison finds the changed line of a long text, and parts that come and go", async ({ page }) => {
  const body = Array.from({ length: 5000 }, (_, i) => `line ${i}`).join("\n");
  await save("long", 0, { searchMetadata: { body, metadata: { a: "1", c: "3" } } });
  await save("long", 1, {
    searchMetadata: { body: body.replace("line 4321\n", "changed\n"), metadata: { b: "2", c: "3" } },
    blobBag: { blobs: [{ blobId: "b", data: Uint8Array.of(1) }] },
  });
  await page.goto(documentPage("long", { revision: "2", compare: "1" }));
  await expect(section(page, "Search metadata").locator("del")).toHaveText(["line 4321", 'search_metadata.metadata["a"] = "1"']);
  await expect(section(page, "Search metadata").locator("ins")).toHaveText(["changed", 'search_metadata.metadata["b"] = "2"']);
  await expect(rows(page, "Parts").last()).toHaveText(/BLOBS.*added/);
  await page.goto("document?account=demo-finance&node=ledger&doc=INV-1007&revision=2&compare=1");
  await expect(rows(page, "Parts")).toHaveText([/CORE.*removed/]);
  await expect(section(page, "CORE").locator("del").first()).toHaveText('doc_id = "INV-1007"');
});

test("links, backlinks and dynamic targets lead to their documents", async ({ page }) => {
  await page.goto("document?account=demo-finance&node=ledger&doc=INV-1008&tab=links");
  await expect(rows(page, "Links")).toHaveText([/structured_data.replaces.*replaces.*Sent twice.*INV-1007.*TOMBSTONED/]);
  await page.goto("document?account=demo-finance&node=ledger&doc=INV-1003&tab=links");
  await expect(rows(page, "Links")).toHaveText([/pinned to revision 2.*RESOLVED/]);
  await expect(page.getByRole("link", { name: "billed-under" })).toHaveAttribute("target", "_blank");
  await page.getByRole("link", { name: "hosting-agreement" }).click();
  await expect(page.getByText("This is an earlier revision")).toBeVisible();
  await follow(page, "Links");
  await expect(rows(page, "Backlinks")).toHaveCount(17);
  await expect(rows(page, "Backlinks").first()).toHaveText(/INV-1003.*2.*structured_data.contract.*billed-under.*revision 2/);

  await page.goto("document?account=demo-research&node=papers&doc=reading-list&tab=links");
  await expect(rows(page, "Links")).toContainText('filter.concept.concept.concept_id = "storage"');
  await press(page, "Resolve dynamic target");
  await expect(rows(page, "Documents").getByRole("link")).toHaveText(["checksums", "erasure-codes", "tape"]);
  await expect(page.getByText("Matched against 4 concepts")).toBeVisible();
});

test("semantic parts are read one by one", async ({ page }) => {
  await page.goto("document?account=demo-research&graph=indexing&node=embedder&doc=tape&tab=content");
  await page.getByLabel("Part").selectOption('EMBEDDINGS segmentation="sentences" set="vowels"');
  await fill(page, { "Only fields that hold": "vector" });
  await expect(page.locator(".lines > div")).toHaveText([/embeddings\[0\].vector = \[3, 5, 3, 1, 1\]/, /embeddings\[1\].vector/]);
});

test("the inspector gives each of its four answers", async ({ page }) => {
  await save("same", 0, {});
  const { operationId } = await save("same", 1, {});
  await page.goto(`account?account=lab&operationId=${operationId}`);
  await expect(page.getByRole("status").first()).toContainText(/Committed.*Unchanged/);
  await expect(page.getByRole("link", { name: "in Temporal" })).toHaveAttribute(
    "href",
    new RegExp(`/namespaces/docket/workflows/.*${operationId}`),
  );
  await expect(rows(page, "Drives")).toHaveCount(2);
  await follow(page, "Open revision 1");
  await page.getByRole("region", { name: "Accession" }).getByRole("link").click();
  await expect(page.getByText("A new document")).toBeVisible();

  await fill(page, { "Operation id": "mistyped" });
  await press(page, "Ask");
  await expect(page.getByText("No outcome", { exact: true })).toBeVisible();
  await page.route("**/GetOperationOutcome", (route) => route.fulfill({ status: 503 }));
  await press(page, "Ask again");
  await expect(page.getByRole("alert")).toContainText(/The lookup could not answer.*UNAVAILABLE/);
});

test.describe(() => {
  test.use({ user: "operator" });

  test("a rejection shows each violation", async ({ page }) => {
    await page.goto("account?account=demo-finance&operationId=seed/rejected");
    await expect(page.getByRole("alert")).toContainText(
      /Committed as a rejection.*VALIDATION_FAILED.*will not commit under this operation id/,
    );
    await expect(rows(page, "Violations")).toHaveText([
      /string.prefix.*structured_data.number.*INV-/,
      /string.len.*structured_data.currency/,
    ]);
  });
});
