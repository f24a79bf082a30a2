import { createHash, randomBytes } from "node:crypto";
import type { Page } from "@playwright/test";
import { expect, fill, follow, press, test } from "./fixtures";
import { address, documents, revisionsOf, save } from "./store";

const choose = (page: Page, name: string, buffer: Buffer) =>
  page.getByLabel("File", { exact: true }).setInputFiles({ name, mimeType: "text/plain", buffer });

async function drop(page: Page, ...names: string[]) {
  const dataTransfer = await page.evaluateHandle((all) => {
    const transfer = new DataTransfer();
    for (const name of all) transfer.items.add(new File([`dropped ${name}`], name));
    return transfer;
  }, names);
  await page.getByRole("main").dispatchEvent("drop", { dataTransfer });
}

test("an upload shows its digest and id first, and its session can delete what it saved", async ({ page }) => {
  const content = randomBytes((9 << 20) + 1);
  const sha256 = createHash("sha256").update(content).digest("hex");
  await page.goto("upload?account=lab");
  await choose(page, "report.bin", content);
  await expect(page.getByText(sha256)).toBeVisible();
  await expect(page.getByText("Your binding covers files.")).toBeVisible();
  await expect(page.getByText("Creates a document")).toBeVisible();
  const operationId = await page.getByText(/^[0-9a-f-]{36}$/).innerText();
  await press(page, "Upload");
  await follow(page, "Open revision 1");
  const { manifest } = await documents.getManifest({ address: address("report.bin") });
  expect(manifest).toMatchObject({ accession: { operationId, caller: "editor" }, blobs: [{ sha256 }] });

  await expect(page.getByText(/editors: READ\s+editors: WRITE/)).toBeVisible();
  await press(page, "Delete");
  await press(page.getByRole("dialog"), "Delete");
  await expect(page.getByText("tombstone", { exact: true })).toBeVisible();
});

test("a dropped file replaces the revision on the screen and no other, once", async ({ page }) => {
  await save("memo.txt", 0, {});
  await page.goto("upload?account=lab");
  await expect(page.getByText("Drop a file here")).toBeVisible();
  await drop(page, "one.txt", "two.txt");
  await expect(page.getByRole("alert")).toContainText("one file at a time");
  await drop(page, "memo.txt");
  await expect(page.getByText("Replaces revision 1")).toBeVisible();
  await save("memo.txt", 1, { searchMetadata: { title: "Meanwhile" } });
  await press(page, "Upload");
  await expect(page.getByRole("alert")).toContainText("REVISION_CONFLICT");
  await press(page, "Reload");
  await expect(page.getByText("Replaces revision 2")).toBeVisible();

  // The store gets the request, and the page an error.
  await page.evaluate(() => {
    const real = Object.getOwnPropertyDescriptor(XMLHttpRequest.prototype, "status") ?? {};
    Object.defineProperty(XMLHttpRequest.prototype, "status", {
      configurable: true,
      get() {
        Object.defineProperty(XMLHttpRequest.prototype, "status", real);
        return 0;
      },
    });
  });
  await press(page, "Upload");
  await expect(page.getByRole("alert")).toContainText("it may still commit");
  await press(page, "Send again");
  await expect(page.getByText("Saved by an earlier send")).toBeVisible();
  expect(await revisionsOf("memo.txt")).toHaveLength(3);
});

test("the form says what the binding does not cover, and the host refuses it", async ({ page }) => {
  await page.goto("upload?account=lab");
  await choose(page, "letter.txt", Buffer.from("letter"));
  await fill(page, { Datasource: "mail", Connector: "imap" });
  await expect(page.getByText("covers mail via imap only for documents that exist")).toBeVisible();
  await fill(page, { Connector: "pop" });
  await expect(page.getByText("does not cover mail via pop")).toBeVisible();
  const [answer] = await Promise.all([page.waitForResponse(/documents:upload/), press(page, "Upload")]);
  expect(answer.status()).toBe(403);
  await expect(page.getByRole("alert")).toContainText("WRITE_DENIED");
});
