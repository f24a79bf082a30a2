import type { Page } from "@playwright/test";
import { documentPage, expect, fill, follow, loseAnswer, press, test } from "./fixtures";
import { documents, revisionsOf, save, saveOf } from "./store";

async function confirmation(page: Page, doc: string) {
  await save(doc, 0, { searchMetadata: { title: "First" } });
  await page.goto(documentPage(doc));
  await press(page, "Delete");
  return page.getByRole("dialog");
}

test("a delete whose answer is lost is sent again under its id, and records once", async ({ page }) => {
  const dialog = await confirmation(page, "doomed");
  await expect(dialog).toContainText(/lab \/ intake:lab \/ files \/ doomed.*revision 1/);
  const operationId = await dialog.locator("code").last().innerText();
  await fill(dialog, { "Reason (optional)": "no longer wanted" });
  await loseAnswer(page, "**/DeleteDocument");
  await press(dialog, "Delete");
  await press(dialog, "Send again");

  await expect(page.getByText("no longer wanted")).toBeVisible();
  await expect(page.getByRole("button", { name: "Delete" })).toHaveCount(0);
  expect(await revisionsOf("doomed")).toMatchObject([{ tombstone: true, operationId, caller: "editor" }, { tombstone: false }]);
  await follow(page, operationId);
  await expect(page.getByText("A replacement of revision 1. tombstone")).toBeVisible();
  await page.goto(documentPage("doomed", { revision: "1" }));
  await expect(page.getByText("First", { exact: true })).toBeVisible();
  await expect(page.getByRole("button", { name: "Delete" })).toHaveCount(0);
});

test("a stale delete is shown, and not sent again", async ({ page }) => {
  const dialog = await confirmation(page, "moving");
  await save("moving", 1, { searchMetadata: { title: "Second" } });
  await press(dialog, "Delete");
  await expect(dialog.getByRole("alert")).toContainText("REVISION_CONFLICT");
  await expect(dialog.getByRole("button")).toHaveText(["Cancel", "Reload"]);
  await press(dialog, "Reload");
  await expect(page.getByText("Second", { exact: true })).toBeVisible();
  expect(await revisionsOf("moving")).toMatchObject([{ tombstone: false }, { tombstone: false }]);
});

test("a writer deletes what a step has saved last", async ({ page }) => {
  await save("parsed", 0, { searchMetadata: { title: "First" } });
  const step = saveOf("parsed", 1, { searchMetadata: { title: "Parsed" } });
  await documents.saveDocument({ ...step, $typeName: undefined, owner: { owner: { case: "step", value: { moduleId: "parser" } } } });
  await page.goto(documentPage("parsed"));
  await press(page, "Delete");
  await press(page.getByRole("dialog"), "Delete");
  await expect(page.getByRole("button", { name: "Delete" })).toHaveCount(0);
  expect((await revisionsOf("parsed"))[0]).toMatchObject({ tombstone: true, caller: "editor" });
});

test.describe(() => {
  test.use({ user: "reader" });

  test("a reader cannot delete", async ({ page }) => {
    const dialog = await confirmation(page, "kept");
    await press(dialog, "Delete");
    await expect(dialog.getByRole("alert")).toContainText(/PERMISSION_DENIED.*WRITE_DENIED.*no writer grant/);
    await page.keyboard.press("Escape");
    await expect(page.getByRole("button", { name: "Delete" })).toBeFocused();
    expect(await revisionsOf("kept")).toHaveLength(1);
  });
});
