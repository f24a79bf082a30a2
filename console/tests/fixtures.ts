import { readFile } from "node:fs/promises";
import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { makeAccount, operatorHeaders } from "./store";

export { expect };

export async function signIn(page: Page, user: string) {
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByLabel("Username").fill(user);
  await page.getByLabel("Password").fill(user);
  await page.getByRole("button", { name: "Login" }).click();
  await expect(page.getByRole("button", { name: "Sign out" })).toBeVisible();
}

/** A browser is slow to start and to load the bundle anew, so a user keeps theirs from test to test. */
const windows = new Map<string, Page>();

/** The page is signed in as the user, unless that is "nobody". A script error, a dialog or a breach of the content policy fails any test. */
export const test = base.extend<{ user: string }>({
  user: ["editor", { option: true }],
  async page({ browser, user }, run) {
    const page = windows.get(user) ?? (await browser.newPage({ extraHTTPHeaders: user === "operator" ? operatorHeaders : {} }));
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(dialog.message()));
    page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
    await makeAccount("lab");
    if (!windows.has(user) && user !== "operator" && user !== "nobody") {
      await page.goto("");
      await signIn(page, user);
    }
    windows.set(user, page);
    await run(page);
    await page.unrouteAll();
    page.removeAllListeners();
    if (user === "nobody") await page.context().clearCookies();
    expect(faults).toEqual([]);
  },
});

export const documentPage = (doc: string, more: Record<string, string> = {}) =>
  `document?${new URLSearchParams({ account: "lab", node: "files", doc, ...more }).toString()}`;

export const rows = (within: Page | Locator, table: string) => within.getByRole("table", { name: table, exact: true }).locator("tbody tr");

export const section = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

export const press = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true }).click();

export const follow = (within: Page | Locator, name: string) => within.getByRole("link", { name, exact: true }).click();

export async function fill(within: Page | Locator, values: Record<string, string>) {
  for (const [label, value] of Object.entries(values)) await within.getByLabel(label, { exact: true }).fill(value);
}

export async function download(page: Page) {
  const [saved] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  return { name: saved.suggestedFilename(), url: saved.url(), bytes: await readFile(await saved.path()) };
}

/** Changes some text in a procedure's answers on their way to the page. */
export async function tamper(page: Page, procedure: string, from: string, to: string) {
  await page.route(`**/${procedure}`, async (route) => {
    const response = await route.fetch({ headers: { ...route.request().headers(), ...operatorHeaders } });
    await route.fulfill({ response, body: Buffer.from((await response.body()).toString("latin1").replace(from, to), "latin1") });
  });
}

/** Lets the next request of some kind reach the store, and loses its answer. */
export async function loseAnswer(page: Page, url: string | RegExp) {
  await page.route(
    url,
    async (route) => {
      await route.fetch({ headers: await route.request().allHeaders() });
      await route.abort();
    },
    { times: 1 },
  );
}
