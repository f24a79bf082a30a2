import { expect, follow, test } from "./fixtures";
import { save } from "./store";

test("search marks its matches, keeps their text as text, and leads to them", async ({ page }) => {
  await save("recipe", 0, { searchMetadata: { title: "Preserves", body: 'Boil the quince <img src=x onerror="alert(1)"> with sugar.' } });
  await page.goto("documents?account=lab");
  await expect(page.getByRole("heading", { name: "Documents" })).toBeVisible();
  await page.keyboard.type("/quince");
  const matches = page.getByRole("list", { name: "Matches" });
  // The index follows a save by a moment.
  await expect(async () => {
    await page.keyboard.press("Enter");
    await expect(matches.locator("mark")).toHaveText(["quince"], { timeout: 1000 });
  }).toPass();
  await expect(matches).toContainText("<img src=x");
  await follow(page, "Preserves");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("recipe");

  await page.goto("search?account=demo-library&q=photograph");
  await expect(matches).toContainText("Damaged goods");
  await follow(page, "handbook.md");
  await expect(page.getByRole("heading", { name: "Preview of handbook.md.text" })).toBeVisible();
  await page.goto("search?account=lab&q=marmalade");
  await expect(page.getByText("No document that you may read matches")).toBeVisible();
});
