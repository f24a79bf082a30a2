import { expect, fill, follow, press, rows, signIn, test } from "./fixtures";

test.use({ user: "nobody" });

test("a visitor signs in through the provider, lands on the link that was shared, and signs out", async ({ page }) => {
  await page.goto("documents?account=demo-finance&document_type=contract");
  await signIn(page, "editor");
  await expect(rows(page, "Documents")).toHaveText([/Hosting agreement/]);
  expect(await page.evaluate(() => document.cookie)).toBe("");

  await follow(page, "Accounts");
  await expect(page.getByText("Signed in as editor")).toBeVisible();
  await expect(page.getByRole("main").getByRole("listitem")).toHaveText([
    /demo-finance.*read only/,
    /demo-research/,
    /demo-library/,
    /lab.*writes as files, mail via imap/,
  ]);
  await fill(page, { "Account id": "dev" });
  await press(page, "Open");
  await expect(page.getByRole("alert")).toContainText(/PERMISSION_DENIED.*not bound to account "dev"/);

  await press(page, "Sign out");
  await expect(page.getByRole("button", { name: "Sign in" })).toBeVisible();
});

test("a session that ends under an open page leads back to signing in", async ({ page }) => {
  await page.goto("");
  await signIn(page, "reader");
  await page.context().clearCookies();
  await page.getByRole("link", { name: "demo-finance" }).click();
  await expect(page.getByRole("button", { name: "Sign in" })).toBeVisible();
});
