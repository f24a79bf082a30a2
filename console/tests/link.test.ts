import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import { documentPage, download, expect, fill, follow, press, test } from "./fixtures";
import { address, documents, env, saveStreamedFile } from "./store";

test.use({ user: "nobody" });

// One test, because `docket dev` gives this process a single link.
test("the link that dev prints signs one browser in as the operator", async ({ page }) => {
  const link = process.env["CONSOLE_LINK"] ?? "";
  const sessionUrl = `${env("DOCKET_HTTP_URL")}/console/session`;
  const getStoredSession = () => page.evaluate(() => localStorage.getItem("docket.link-session"));

  await page.goto(link);
  await expect(page.getByText("Signed in as operator")).toBeVisible();
  await expect(page).toHaveURL(`${env("DOCKET_HTTP_URL")}/console`);
  await page.reload();
  await expect(page.getByRole("link", { name: "demo-library" })).toContainText("full access");
  const session = (await getStoredSession()) ?? "";
  expect(session).toMatch(/^\w{26}$/);

  await test.step("another port receives no credential", async () => {
    const received: IncomingHttpHeaders[] = [];
    await using server = createServer((request, response) => {
      received.push(request.headers);
      response.writeHead(200, { "Content-Type": "text/html", Connection: "close" }).end("<p>another server</p>");
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const listener = server.address();
    if (typeof listener !== "object" || !listener) throw new Error("the server has no TCP address");
    await page.evaluate((url) => location.assign(url), `http://127.0.0.1:${listener.port}/`);
    await expect(page.getByText("another server")).toBeVisible();
    expect(await getStoredSession()).toBeNull();
    expect(received[0]).not.toHaveProperty("cookie");
    expect(received[0]).not.toHaveProperty("referer");
    expect(JSON.stringify(received)).not.toContain(session);
    server.closeAllConnections();
  });

  await test.step("an upload is authenticated", async () => {
    await page.goto("upload?account=lab");
    await page.getByLabel("File", { exact: true }).setInputFiles({ name: "by-link.txt", mimeType: "text/plain", buffer: Buffer.from("x") });
    await fill(page, { Datasource: "files" });
    await press(page, "Upload");
    await follow(page, "Open revision 1");
    const { manifest } = await documents.getManifest({ address: address("by-link.txt") });
    expect(manifest?.accession?.caller).toBe("operator");
  });

  await test.step("a file over 256 MiB streams by a ticket that works once", async () => {
    const sizeBytes = saveStreamedFile("ticket.bin");
    await page.goto(documentPage("ticket.bin", { tab: "files" }));
    const saved = await download(page);
    expect([saved.name, saved.bytes.length, saved.bytes.toString("utf8", 0, 10)]).toEqual(["ticket.bin", sizeBytes, "ticket.bin"]);
    expect(saved.url).not.toContain(session);
    expect((await fetch(saved.url)).status).toBe(401);
  });

  await test.step("a new tab shares the session, and signing out ends it in both", async () => {
    const [tab] = await Promise.all([page.context().waitForEvent("page"), page.evaluate(() => void open("/console", "", "noopener"))]);
    await expect(tab.getByText("Signed in as operator")).toBeVisible();
    await press(page, "Sign out");
    await expect(page.getByRole("button", { name: "Sign in" })).toBeVisible();
    await expect(tab.getByRole("button", { name: "Sign in" })).toBeVisible();
    await tab.close();
    expect(await getStoredSession()).toBeNull();
    expect((await fetch(sessionUrl, { headers: { "Docket-Link-Session": session } })).status).toBe(401);
  });

  await test.step("the link does not work again, and an ended session is discarded", async () => {
    await page.evaluate((ended) => localStorage.setItem("docket.link-session", ended), session);
    await page.goto(link);
    await expect(page.getByText("That sign-in link has been used")).toBeVisible();
    expect(await getStoredSession()).toBeNull();
  });
});
