import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { after, afterEach, test } from "node:test";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { eventually } from "../poll.ts";

const { ADMIN_URL = "", GATEWAY_URL, GATEWAY_PID, TRUNKLINE = "", CHROMIUM, WORK, SCREENSHOTS = WORK } = process.env;
const switches = JSON.parse(readFileSync("switches.json", "utf8")) as { tools: { description: unknown }[] };

const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
const page = await browser.newPage({ permissions: ["clipboard-read", "clipboard-write"] });
page.setDefaultTimeout(90_000);
let problems: string[] = [];
page.on("pageerror", (error) => problems.push(error.message));
page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
page.on("request", (request) => request.url().startsWith(ADMIN_URL) || problems.push(`loaded ${request.url()}`));
await page.goto(ADMIN_URL);

afterEach(() => assert.deepEqual(problems, []));
after(() => browser.close());

const server = (name: string) => page.locator("tbody", { has: page.getByRole("rowheader", { name }) });
const stateOf = (name: string, state: string) => server(name).getByText(state, { exact: true });
const screenshot = (name: string) => page.screenshot({ path: `${SCREENSHOTS}/${name}.png`, fullPage: true });

/** Whether the call succeeded. */
async function call(tool: string): Promise<boolean> {
  const ended = promisify(execFile)(TRUNKLINE, ["call", "--url", `${GATEWAY_URL}/mcp`, tool]);
  return ended.then(Boolean, () => false);
}

test("each server's facts are shown", async () => {
  await Promise.all(["steady", "moody"].map((name) => stateOf(name, "Up").waitFor()));
  assert.match(await server("moody").innerText(), /stdio\s+20\d\d-\d\d-\d\d\s+shared/);
  assert.equal(await page.locator("#health").innerText(), "Ready");
});

test("traffic moves the plots", async () => {
  await eventually(async () => {
    assert.deepEqual(await Promise.all([call("steady__test_simple_text"), call("steady__test_error_handling")]), [true, false]);
    for (const plot of ["#rate", "#errors", "#latency"]) {
      assert.ok(parseFloat(await page.locator(`${plot} strong`).innerText()) > 0, plot);
      assert.match((await page.locator(`${plot} .line`).last().getAttribute("d")) ?? "", /^M[-\d .eMLh]+$/);
    }
  });
});

test("the keyboard finds and opens a tool, whose markup stays text", async () => {
  await page.keyboard.type("/MOODY onerror");
  assert.match(await page.locator("#match-count").innerText(), /^1 of \d+ items$/);
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);

  const definition = page.locator(".definition");
  assert.equal(await definition.locator("p").innerText(), switches.tools[0].description);
  assert.equal(await definition.locator("dl").innerText(), "<i>city</i> string | null, required\n</dd><h1>Where</h1>");
  assert.equal(JSON.parse(await definition.locator("pre").innerText()).inputSchema.type, "object");
  assert.equal(await page.locator("main :is(img, script, b, i, h1, a)").count(), 0);
});

test("a server goes down and returns, and the page keeps its place", async () => {
  writeFileSync(`${WORK}/mock/switches.json`, JSON.stringify({ ...switches, failStart: true }));
  await eventually(async () => {
    await call("moody__crash");
    assert.ok(await stateOf("moody", "Down").isVisible());
  });
  await server("moody").getByText(/Last error: .*3/).waitFor();
  await server("moody").locator("pre", { hasText: "the database is missing" }).waitFor({ state: "attached" });
  assert.equal(await page.locator("#health").innerText(), "Ready, 1 server down");
  await screenshot("down");

  writeFileSync(`${WORK}/mock/switches.json`, JSON.stringify(switches));
  await stateOf("moody", "Up").waitFor();
  assert.equal(await page.locator(".entry[open] summary:focus").count(), 1);
});

test("a definition of the wrong shape is still shown", async () => {
  await page.getByRole("searchbox").fill("misshapen");
  await page.getByText("moody__misshapen").click();
  assert.deepEqual(await page.locator(".definition dt code").allInnerTexts(), ["a", "b"]);
});

test("a long catalog is filtered by kind, and shown in parts", async () => {
  await page.getByRole("searchbox").clear();
  const first = await page.locator(".entry").count();
  await page.getByRole("button", { name: "Show more" }).click();
  assert.ok((await page.locator(".entry").count()) > first);
  await page.getByRole("combobox").selectOption("prompt");
  const kinds = await page.locator(".entry .kind").allInnerTexts();
  assert.deepEqual(new Set(kinds), new Set(["steady · prompt", "moody · prompt"]));
});

test("a snippet is copied", async () => {
  await page.getByRole("button", { name: "Copy for Cursor" }).click();
  await page.getByText("Copied").waitFor();
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  assert.equal(JSON.parse(copied).mcpServers.trunkline.url, `${GATEWAY_URL}/mcp`);
});

test("the page follows the colour scheme, and fits a narrow screen", async () => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.setViewportSize({ width: 320, height: 700 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
  await screenshot("narrow");
});

test("a refused reload is announced, and so is a gateway that has gone", async () => {
  appendFileSync(`${WORK}/gateway.yaml`, "gateway: {noSuchKey: true}\n");
  await page.getByRole("alert").getByText("noSuchKey").waitFor();
  process.kill(Number(GATEWAY_PID));
  await page.getByText("Unreachable", { exact: true }).waitFor();
  problems = problems.filter((problem) => !problem.includes("net::ERR_"));
});
