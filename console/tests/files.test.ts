import { randomBytes } from "node:crypto";
import { create, toBinary } from "@bufbuild/protobuf";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { DocumentLinkSchema } from "@repo/links_pb";
import { documentPage, download, expect, fill, follow, press, rows, tamper, test } from "./fixtures";
import { address, docket, documents, pushSchema, save, saveFile, saveStreamedFile } from "./store";

test("a preview reads 64 KiB of a range, and a download is the whole file", async ({ page }) => {
  const content = Buffer.from(`${"€".repeat(30_000)}the end`);
  await saveFile("euros", "euros.txt", "text/plain", content);
  await page.goto(documentPage("euros", { tab: "files" }));
  await expect(page.getByText("Bytes 0 to 65,536 of 90,007 range verified by the store")).toBeVisible();
  await fill(page, { "From byte": "89995" });
  await press(page, "Show");
  await expect(page.locator("pre")).toHaveText("€the end");

  const large = randomBytes(9 << 20);
  await saveFile("noise", "noise.bin", "", large);
  await page.goto(documentPage("noise", { tab: "files" }));
  await expect(page.locator("pre")).toContainText(`00000000  ${large.toString("hex", 0, 1)} `);
  const saved = await download(page);
  expect([saved.name, saved.bytes.equals(large)]).toEqual(["noise.bin", true]);

  await saveFile("nothing", "nothing.txt", "", new Uint8Array());
  await page.goto(documentPage("nothing", { tab: "files" }));
  await expect(page.getByText("There are no bytes here")).toBeVisible();
  expect((await download(page)).bytes).toHaveLength(0);
});

test("a file over 256 MiB streams from the download route with an OpenID session", async ({ page }) => {
  const sizeBytes = saveStreamedFile("streamed.bin");
  await page.goto(documentPage("streamed.bin", { tab: "files" }));
  const saved = await download(page);
  expect(saved.url).toContain("/v1/documents:download?");
  expect([saved.name, saved.bytes.length, saved.bytes.toString("utf8", 0, 12)]).toEqual(["streamed.bin", sizeBytes, "streamed.bin"]);
});

test("bytes that fail their digest are neither shown nor saved", async ({ page }) => {
  const saved: string[] = [];
  page.on("download", (file) => saved.push(file.suggestedFilename()));
  await saveFile("order", "order.txt", "text/plain", Buffer.from("pay 100 euros"));
  await tamper(page, "ReadBlob", "pay 100", "pay 999");
  await page.goto(documentPage("order", { tab: "files" }));
  await press(page, "Download");
  await expect(page.getByRole("alert")).toHaveText([/Nothing was saved.*DATA_LOSS/, /could not be read.*DATA_LOSS/]);
  await expect(page.getByText("pay 999")).toHaveCount(0);
  expect(saved).toEqual([]);
});

test("stored HTML and SVG are text in a preview, and bytes in a download", async ({ page }) => {
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"><script>alert(2)</script></svg>';
  for (const [i, type] of ["image/svg+xml", "text/html", "image/png"].entries()) {
    await saveFile(`active-${i}`, "active.svg", type, Buffer.from(svg));
    await page.goto(documentPage(`active-${i}`, { tab: "files" }));
    await expect(page.locator("pre")).toHaveText(svg);
    const saved = await download(page);
    expect(saved.bytes.toString()).toBe(svg);
    // Even opened by its address, it is saved again and not shown.
    await Promise.all([page.waitForEvent("download"), page.evaluate((url) => location.assign(url), saved.url)]);
  }
});

test("ids, titles and relations stay text, and any id survives the address", async ({ page }) => {
  const [id, markup] = ["\uFEFF../a b/%2F?&#+é<b>", '<img src=x onerror="alert(1)">'];
  const links = 'import "ai/protomolt/proto/repo/v2/links.proto";';
  pushSchema(
    "lab",
    `${links} message Odd { ai.protomolt.proto.repo.v2.DocumentLink to = 1 [(ai.protomolt.proto.repo.v2.link).relation = "javascript:alert(1)"]; }`,
  );
  await save("target", 0, {});
  const link = create(DocumentLinkSchema, { label: markup, target: { case: "staticTarget", value: { address: address("target") } } });
  const value = new BinaryWriter().tag(1, WireType.LengthDelimited).bytes(toBinary(DocumentLinkSchema, link)).finish();
  await save(id, 0, {
    searchMetadata: { title: markup, sourceUri: "javascript:alert(2)" },
    structuredData: { typeUrl: "type.googleapis.com/lab.v1.Odd", value },
  });
  await documents.deleteDocument({ operationId: "target", address: address("target"), expectedRevision: 1n });
  docket("lab", "purge", "target", "--reason", "so that it is unavailable");

  await page.goto("documents?account=lab");
  await fill(page, { Title: markup });
  await press(page, "List");
  await rows(page, "Documents").getByRole("link").click();
  await page.reload();
  await expect(page.getByRole("heading", { level: 1 })).toHaveJSProperty("textContent", id);
  await expect(page.getByRole("definition").filter({ hasText: /alert/ })).toHaveText([markup, "javascript:alert(2)"]);
  await expect(page.locator('main img, a[href^="javascript"]')).toHaveCount(0);
  await follow(page, "Links");
  await expect(rows(page, "Links")).toContainText(`javascript:alert(1)${markup}`);
  await expect(rows(page, "Links")).toContainText("UNAVAILABLE");
  await expect(page.locator('main img, a[href^="javascript"]')).toHaveCount(0);
});
