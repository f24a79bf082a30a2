import { ArchiveService } from "@archive/archive_service_pb";
import { JobKind, JobService } from "@docket/job_service_pb";
import { expect, follow, rows, test } from "./fixtures";
import { docket, operator } from "./store";

test.use({ user: "operator" });

test("jobs show their progress as it goes, and their failures", async ({ page }) => {
  const archives = operator(ArchiveService);
  await archives.createArchive({ archive: { accountId: "lab", name: "notes" } });
  const entries = ["a", "b", "c"].map((entryId) => ({
    write: { address: { accountId: "lab", archive: "notes", entryId } },
    renditions: [{ data: Buffer.from("Some text") }],
  }));
  await archives.putEntries({ entries });
  await page.goto("jobs?account=lab");
  await expect(page.getByRole("heading", { name: "One job" })).toBeVisible();
  await expect(page.getByText("Loading")).toHaveCount(0);
  await operator(JobService).startArchiveJob({ accountId: "lab", archive: "notes", kind: JobKind.BRIDGE });
  await expect(rows(page, "Jobs").filter({ hasText: "bridge notes" })).toContainText(/COMPLETED.*3 of 3/);

  await page.goto("jobs?account=demo-library");
  await follow(page, "seed/bridge");
  await expect(rows(page, "Failures")).toHaveText([/minutes.pdf.*CONFLICTED/]);
  await expect(page.getByRole("link", { name: "in Temporal" })).toHaveAttribute("href", /\/workflows\/bridge/);
});

test("holds are listed, and marked on their documents", async ({ page }) => {
  await page.goto("holds?account=demo-finance");
  await expect(rows(page, "Holds")).toHaveText([/audit-2026.*The yearly audit is open.*in force/]);
  await page.getByRole("link", { name: "hosting-agreement" }).click();
  await expect(page.getByText("on hold: audit-2026")).toBeVisible();
});

test("a hold that is a rule shows its conditions", async ({ page }) => {
  docket("lab", "hold", "add", "--all", "--title", "<b>suit</b>", "--name", "case-7", "--reason", "A claim is open");
  await page.goto("holds?account=lab");
  await expect(rows(page, "Holds")).toHaveText([/documents in the account that have or had title "<b>suit<\/b>".*case-7.*in force/]);
});

test("the page follows the system's colours until told otherwise", async ({ page }) => {
  const [root, light, dark] = [page.locator("html"), "rgb(246, 246, 243)", "rgb(18, 21, 22)"];
  await page.goto("");
  await expect(root).toHaveCSS("background-color", light);
  await page.emulateMedia({ colorScheme: "dark" });
  await expect(root).toHaveCSS("background-color", dark);
  await page.getByRole("button", { name: "Switch between light and dark" }).click();
  await page.reload();
  await expect(root).toHaveCSS("background-color", light);
});

test("no screen is wider than a phone", async ({ page }) => {
  await page.setViewportSize({ width: 360, height: 740 });
  const contract = "document?account=demo-finance&node=contracts&doc=hosting-agreement";
  const screens = {
    "documents?account=demo-finance": "INV-1001",
    [contract]: "legal@example.com",
    [`${contract}&tab=links`]: "INV-1003",
    [`${contract}&revision=3&compare=1`]: "A yearly audit",
    "archive?account=demo-library&archive=records": "Size by rendition",
    "entry?account=demo-library&archive=records&entry=scanner.dump": "00000000",
    "upload?account=lab": "Operation id",
    "look-up": "Browse a concept scheme",
  };
  for (const [screen, text] of Object.entries(screens)) {
    await page.goto(screen);
    await expect(page.getByText(text).first()).toBeVisible();
    expect(await page.evaluate(() => document.documentElement.scrollWidth), screen).toBeLessThanOrEqual(360);
  }
});
