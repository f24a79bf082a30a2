// Times the console in Chromium against a running `docket dev`. The first run loads the account "console-bench", and later ones use it.
import { mkdtempSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import type { Page } from "@playwright/test";
import { documentPage, test } from "./fixtures";
import { documents, makeAccount, pushSchema, save, saveOf } from "./store";

const [account, size, rounds] = ["console-bench", 100_000, 7];

test.use({ user: "operator" });

async function* corpus() {
  for (let i = 0; i < size; i++) {
    const searchMetadata = { title: `Report ${(i * 7919) % size}`, documentType: `type-${i % 5}`, author: `desk-${i % 1000}` };
    yield { save: { ...saveOf(`doc-${i}`, 0, { searchMetadata }, account), operationId: `doc-${i}` } };
  }
}

/** About 5 MiB in 100,000 lines, of which every nth is edited. */
const lines = (nth: number) =>
  Array.from({ length: size }, (_, i) => `${i % nth === 1 ? "Edit" : "Line"} ${i} of the ledger `.padEnd(51, "."));

function ledger(nth: number) {
  const writer = new BinaryWriter();
  for (const line of lines(nth)) writer.tag(1, WireType.LengthDelimited).string(line);
  return { structuredData: { typeUrl: "type.googleapis.com/lab.v1.Ledger", value: writer.finish() } };
}

test.beforeAll(async () => {
  test.setTimeout(900_000);
  await makeAccount(account);
  if ((await documents.listDocuments({ accountId: account, filter: { docId: "text" } })).documents.length > 0) return;
  for await (const { result } of documents.saveDocuments(corpus())) {
    if (result.case === "error") throw new Error(result.value.message);
  }
  pushSchema(account, "message Ledger { repeated string lines = 1; }");
  for (const [revision, nth] of [1, 1000, 2].entries()) {
    await save("fields", revision, ledger(nth), account);
    await save("text", revision, { searchMetadata: { body: lines(nth).join("\n") } }, account);
  }
});

/** Prints the median time from the start of loading an address until a frame is painted with some text, by the page's own clock. */
async function time(page: Page, what: string, address: string, text: string) {
  const times: number[] = [];
  for (let round = 0; round <= rounds; round++) {
    await page.goto(address, { waitUntil: "commit" });
    await page.waitForFunction(
      (sought) => !document.querySelector(".loading") && document.querySelector("main")?.textContent.includes(sought),
      text,
    );
    times.push(
      await page.evaluate(() => new Promise<number>((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))),
    );
  }
  const sorted = times
    .slice(1)
    .map(Math.round)
    .sort((a, b) => a - b);
  console.log(`${what}: ${sorted[rounds >> 1]} ms (${sorted[0]} to ${sorted.at(-1)})`);
}

test("the listing of 100,000 documents", async ({ page }) => {
  await time(page, "the accounts, for the cost of a page load", "", account);
  await time(page, "the first page", `documents?account=${account}`, "doc-0");
  await time(page, "by title, descending", `documents?account=${account}&sort=title&descending=true`, "Report 99999");
  await time(
    page,
    "one author in 1,000, newest first",
    `documents?account=${account}&author=desk-7&sort=committed&descending=true`,
    "doc-99007",
  );
});

test("the comparison of two revisions of 5 MiB", async ({ page }) => {
  const compare = (doc: string, revision: string) => documentPage(doc, { account, revision, compare: "1" });
  await time(page, "100,000 fields, 100 changed", compare("fields", "2"), "100 changes");
  await time(page, "100,000 fields, 50,000 changed", compare("fields", "3"), "50,000 changes");
  await time(page, "one text of 100,000 lines, 100 changed", compare("text", "2"), "Edit 1001 ");
  await time(page, "one text of 100,000 lines, 50,000 changed", compare("text", "3"), "Edit 3 ");
});

test("the hashing of a file of 2 GiB", async ({ page }) => {
  const dir = mkdtempSync(join(tmpdir(), "docket-bench"));
  writeFileSync(join(dir, "zeros"), "");
  truncateSync(join(dir, "zeros"), 2 ** 31);
  await page.goto(`upload?account=${account}`);
  const started = performance.now();
  await page.getByLabel("File", { exact: true }).setInputFiles(join(dir, "zeros"));
  await page.getByText("a7c744c13cc101ed66c29f672f92455547889cc586ce6d44fe76ae824958ea51").waitFor({ timeout: 0 });
  console.log(`hashing: ${Math.round(2048 / ((performance.now() - started) / 1000))} MiB/s`);
  rmSync(dir, { recursive: true });
});
