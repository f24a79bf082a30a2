import { download, expect, follow, rows, section, test } from "./fixtures";

const entry = (id: string, rendition = "") => `entry?account=demo-library&archive=records&entry=${id}&rendition=${rendition}`;

test("an archive's charts lead to its entries by state", async ({ page }) => {
  await page.goto("archives?account=demo-library");
  await follow(page, "records");
  const states = section(page, "Entries by classification");
  await expect(states.getByRole("listitem")).toHaveText(["UNCLASSIFIED1", "DECLARED1", "IDENTIFIED5", "VERIFIED3", "CONFLICTED1"]);
  await expect(section(page, "Size by rendition").getByRole("listitem").first()).toHaveText(/original.*KiB/);
  await expect(rows(page, "Entries")).toHaveCount(11);
  await follow(states, "CONFLICTED");
  await expect(rows(page, "Entries")).toHaveText([/minutes.pdf.*CONFLICTED/]);
  await page.getByRole("combobox", { name: "Classification" }).selectOption("DECLARED");
  await expect(rows(page, "Entries")).toHaveText([/bays.csv/]);
});

test("an entry shows its versions, and each one's renditions", async ({ page }) => {
  await page.goto(entry("handbook.md"));
  await expect(rows(page, "Renditions")).toHaveText([/original.*PRESENT.*version 2/, /outline.*bridged.*from the original/, /text/]);
  await follow(page, "outline");
  await page.getByRole("button", { name: "Damaged goods" }).click();
  await expect(page.locator("pre")).toHaveText(/^Damaged goods\s+Photograph the damage.*freight desk.\s*$/);
  await follow(page, "Version 1");
  await expect(rows(page, "Renditions")).toHaveCount(1);
  expect((await download(page)).bytes.toString()).toMatch(/^# Depot handbook[^]*fire door.\s*$/);
});

test("pictures, member lists and dataset schemas have previews of their own", async ({ page }) => {
  await page.goto(entry("floor-plan.png"));
  await expect(page.getByRole("img", { name: "floor-plan.png" })).toHaveJSProperty("naturalWidth", 480);
  await page.goto(entry("backup.tar", "members"));
  await expect(rows(page, "Members")).toHaveCount(7);
  await page.goto(entry("stock.csv", "schema"));
  await expect(page.getByText("5 columns, 4 rows")).toBeVisible();
  await expect(rows(page, "Columns").nth(2)).toHaveText(/pallets.*int/);
});
