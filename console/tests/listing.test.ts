import { readFileSync } from "node:fs";
import { join } from "node:path";
import { create, toBinary } from "@bufbuild/protobuf";
import { ConceptSchemeSchema } from "@concepts/concept_scheme_pb";
import { expect, fill, follow, press, rows, section, test } from "./fixtures";
import { dataDir } from "./store";

test("the query lives in the address, and page tokens do not", async ({ page }) => {
  const found = rows(page, "Documents");
  await page.goto("documents?account=demo-finance");
  await expect(found).toHaveCount(50);
  await press(page, "Next");
  await expect(found).toHaveText([/INV-1050/, /INV-1051/, /INV-1052/]);
  await expect(page).toHaveURL("documents?account=demo-finance");

  await press(page, "More filters");
  await fill(page, { Type: "invoice", Category: "office", Key: "quarter", Value: "Q1" });
  await page.getByLabel("Sort by").selectOption("Title");
  await page.getByLabel("Descending").check();
  await press(page, "List");
  await expect(found).toHaveText([/week 8/, /week 2/]);
  await expect(page.getByRole("button", { name: "List" })).toBeFocused();
  await page.reload();
  await expect(found).toHaveText([/week 8/, /week 2/]);
  await expect(page.getByLabel("Type", { exact: true })).toHaveValue("invoice");
  await page.goBack();
  await expect(page.getByText("Page 1")).toBeVisible();
  await expect(page.getByLabel("Type", { exact: true })).toHaveValue("");
});

test("each filter reaches the store", async ({ page }) => {
  const finance = {
    "title=Salary bands": ["salary-bands"],
    "doc_id=INV-1007": [],
    "doc_id=INV-1007&include_tombstoned=true": ["INV-1007"],
    "author=legal@example.com&language=en&source_mime_type=text/markdown": ["hosting-agreement"],
    "datasource_id=contracts": ["hosting-agreement", "salary-bands"],
    "owner_datasource=contracts&committed_after=2020-01-01T00:00": ["hosting-agreement", "salary-bands"],
    "owner_datasource=contracts&owner_connector=none": [],
    "connector_id=none": [],
    "author=none": [],
    "language=none": [],
    "source_mime_type=none": [],
    "committed_after=2100-01-01T00:00": [],
    "expires_after=2033-01-01T00:00": [],
    "expires_before=2032-12-31T00:00": [],
    "committed_before=2020-01-01T00:00": [],
    "expires_after=2032-12-31T00:00&expires_before=2032-12-31T00:00:01": ["hosting-agreement"],
  };
  const research = {
    "source_uri=https://example.com/papers/tape": ["tape"],
    "owner_step=embedder&doc_id=tape": ["tape"],
    "graph_id=intake:demo-research&graph_address_id=papers&needs_part=PARSED": ["reading-list"],
  };
  for (const [account, queries] of Object.entries({ "demo-finance": finance, "demo-research": research })) {
    for (const [query, ids] of Object.entries<string[]>(queries)) {
      await page.goto(`documents?account=${account}&${query}`);
      if (ids.length === 0) await expect(page.getByText("No document that you may read matches"), query).toBeVisible();
      else await expect(rows(page, "Documents").getByRole("link"), query).toHaveText(ids);
    }
  }
});

test("what the store would refuse is refused by name, before any call", async ({ page }) => {
  const calls: string[] = [];
  page.on("request", (request) => request.url().includes("/connect/") && calls.push(request.url()));
  const wrong = "scheme=s&graph_address_id=n&sort=size&expires_after=2030-02-30T00:00&meta_value=v&needs_part=NOSE&owner_connector=c";
  await page.goto(
    `documents?account=lab&${wrong}&language=${"é".repeat(128)}&committed_after=2031-01-01T00:00&committed_before=2030-01-01T00:00`,
  );
  for (const name of [
    "concept:",
    "graph_id:",
    "sort:",
    "expires_after:",
    "metadata[0].key:",
    "needs_part:",
    "owner_datasource:",
    "language:",
    "committed_before must",
  ]) {
    await expect(page.getByRole("alert")).toContainText(name);
  }
  expect(calls).toEqual([]);
});

test("a concept filter shows what its expansion read", async ({ page }) => {
  await page.goto("look-up?account=demo-research");
  const lookup = section(page, "Find documents by concept");
  await fill(lookup, { Scheme: "demo-topics", Concept: "storage" });
  await press(lookup, "Find");
  await expect(rows(lookup, "Documents").getByRole("link")).toHaveText(["erasure-codes"]);
  await lookup.getByLabel("Narrower concepts").check();
  await lookup.getByLabel("Close matches").check();
  await press(lookup, "Find");
  await expect(rows(lookup, "Documents").getByRole("link")).toHaveText(["checksums", "erasure-codes", "fixity", "tape"]);
  await expect(lookup.getByRole("status")).toContainText(/5 concepts.*demo-subjects \(version 2026.1\).*Not followed.*warehousing/);

  await page.goto("documents?account=lab&scheme=absent&concept=c");
  await expect(page.getByRole("alert")).toContainText("FAILED_PRECONDITION");
});

test("the scheme browser shows the scheme that it is given", async ({ page }) => {
  await page.goto("look-up");
  const concept = page.getByRole("article");
  await page
    .getByLabel(".binpb")
    .setInputFiles({ name: "s.binpb", mimeType: "", buffer: readFileSync(join(dataDir, "seed-schemes/demo-topics.binpb")) });
  await press(page, "Magnetic media");
  await expect(concept).toContainText(/deprecated.*Replaced byCold storage/);
  await fill(page, { "Find a concept": "storrage" });
  await press(page, "Storage");
  await expect(concept).toContainText(
    /C\.1.*Speicher \(de\).*Hidden labelsStorrage.*BroaderComputing.*NarrowerCold storage.*RelatedReplication.*Close match.*Broad match/,
  );
  await expect(concept.getByRole("link", { name: "https://example.com/topics/storage" })).toHaveAttribute("rel", "noopener noreferrer");

  const to = (value: string) => [{ target: { case: "iri" as const, value } }];
  const mappings = { exactMatch: to("data:text/html,a"), narrowMatch: to("urn:b"), relatedMatch: to("JavaScript:c//https://example.com") };
  const scheme = create(ConceptSchemeSchema, { concepts: [{ conceptId: "odd", iri: "javascript:alert(1)", ...mappings }] });
  await fill(page, { "Or its bytes in base64": Buffer.from(toBinary(ConceptSchemeSchema, scheme)).toString("base64") });
  await press(page, "odd");
  await expect(concept).toContainText(/javascript:alert\(1\).*Exact matchdata:.*Narrow matchurn:b.*Related matchJavaScript:c/);
  await expect(concept.getByRole("link")).toHaveCount(0);
  await fill(page, { "Or its bytes in base64": "not a scheme!" });
  await expect(page.getByRole("alert")).toContainText("not an encoded ConceptScheme");
});

test("a listing that fails can be tried again, and the keyboard opens its rows", async ({ page }) => {
  await page.route("**/ListDocuments", (route) => route.abort(), { times: 1 });
  await page.goto("documents?account=demo-finance");
  await press(page, "Try again");
  await expect(rows(page, "Documents")).toHaveCount(50);
  for (const key of ["j", "j", "j", "k", "Enter"]) await page.keyboard.press(key);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("salary-bands");
  await follow(page, "Look up");
  await fill(page.getByRole("form", { name: "Call number" }), { "Datasource or node": "ledger", "Document id": "INV-1003", Revision: "1" });
  await page.keyboard.press("Enter");
  await expect(page.getByText("This is an earlier revision")).toBeVisible();
});

test.describe(() => {
  test.use({ user: "reader" });

  test("a reader is shown nothing that it may not read", async ({ page }) => {
    await page.goto("documents?account=demo-finance&datasource_id=contracts");
    await expect(rows(page, "Documents").getByRole("link")).toHaveText(["hosting-agreement"]);
    await page.goto("document?account=demo-finance&node=contracts&doc=salary-bands");
    await expect(page.getByRole("alert")).toContainText("NOT_FOUND");
  });
});
