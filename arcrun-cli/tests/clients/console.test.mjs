// The console in a real Chromium. ARCRUN names the binary, and CHROMIUM the browser. The tests share one shop.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, afterEach, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { openShop } from "./shop.mjs";

const MARKUP = `</textarea></title></pre>"'><img src=x id=injected><script>document.title="run"</script>`;
const PAGES = [
  "executions", "execution?id=order-1004&step=charge", "execution?id=order-1005", "execution?id=ticket&step=helper",
  "execution?id=stock", "attempts?id=order-1004", "inbox", "workflows", "workflow?name=fulfil-order",
  "workflow?name=fulfil-order&tab=text", "workflow?name=fulfil-order&tab=versions", "schedules", "workers", "limits",
];
const complaints = [];
let shop;
let page;

/** A page whose script errors and breaches of the security policy fail the test. */
async function visit(key, options) {
  const opened = await shop.visit(key, options);
  opened.setDefaultTimeout(120_000);
  opened.on("pageerror", (error) => complaints.push(error.message));
  opened.on("console", (message) => message.text().includes("Content Security") && complaints.push(message.text()));
  return opened;
}

const see = (text, where = page) => where.getByText(text).first().waitFor();
const press = (name, where = page) => where.getByRole("button", { name, exact: true }).click();
const follow = (name, where = page) => where.getByRole("link", { name, exact: true }).first().click();
const newKey = (...flags) => shop.arcrun("key", "create", ...flags);
const statusOf = async (id) => (await shop.arcrun("status", id)).status;

async function until(read, expected) {
  for (let tries = 0; tries < 1200 && JSON.stringify(await read()) !== JSON.stringify(expected); tries++) await sleep(100);
  assert.deepEqual(await read(), expected);
}

const listed = (...ids) => until(() => page.locator("#rows li").evaluateAll((rows) => rows.map((row) => row.id.slice(4)).sort()), ids);

async function linkTo(id) {
  const mail = () => shop.state.mails.find((mail) => mail.execution_id === id);
  await until(() => Boolean(mail()), true);
  return mail().url;
}

before(async () => {
  shop = await openShop(process.env.ARCRUN, { orders: 27, products: 200 });
  page = await visit(shop.key);
});
afterEach(() => assert.deepEqual(complaints.splice(0), []));
after(() => shop.close());

test("every page fits a phone, loads nothing from elsewhere, and has a strict policy", async () => {
  const phone = await visit(shop.key, { viewport: { width: 360, height: 740 }, colorScheme: "dark" });
  phone.on("request", (request) => request.url().startsWith(shop.url) || complaints.push(request.url()));
  for (const address of PAGES) {
    const response = await phone.goto(address);
    assert.equal(response.status(), 200, address);
    assert.match(response.headers()["content-security-policy"], /^default-src 'none'; style-src 'self'; script-src 'self';/);
    assert.equal(await phone.evaluate(() => document.documentElement.scrollWidth), 360, address);
  }
  assert.equal((await phone.goto("execution?id=nobody")).status(), 404);
  await phone.context().close();
});

test("the list is filtered through its URL and by the keyboard, pages, and shows a new execution", async () => {
  await page.goto("executions");
  await follow("Older");
  await see("order-1001");
  await page.goto("executions?workflow=fulfil-order");
  await page.getByRole("link", { name: /^Failed/ }).click();
  await listed("order-1004", "order-1011", "order-1018", "order-1025");
  assert.match(page.url(), /status=failed/);
  await shop.order(1032, 45);
  await listed("order-1004", "order-1011", "order-1018", "order-1025", "order-1032");
  await page.keyboard.press("/");
  await page.keyboard.type("order=1011\n");
  await listed("order-1011");
  await page.getByRole("heading", { name: "Executions" }).click();
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await see("1 step failed");
  await page.goBack();
  await listed("order-1011");
  await page.goto("executions?q=nothing");
  await see("No execution fits");
});

test("an execution shows its attempts, its loops, its children, its files, an agent's turns and why it waits", async () => {
  await page.goto("execution?id=order-1004");
  assert.equal(await page.locator("#step-charge rect.failed").count(), 3);
  await page.locator(".node.failed[data-node=charge]").click();
  for (const text of ["Idempotency key", "the bank is busy", '"order": 1004']) await see(text, page.locator("#panel"));
  await page.keyboard.press("Escape");
  await page.locator("#panel").waitFor({ state: "detached" });

  await page.goto("execution?id=stock");
  assert.deepEqual((await page.locator(".depth-1 [data-row]").allInnerTexts()).slice(0, 2), ["update[137]", "update[0]"]);
  await follow("Fold list");
  await page.locator(".depth-1").first().waitFor({ state: "detached" });

  await page.goto("execution?id=order-1001");
  await follow("Unfold ship");
  await follow("label", page.locator(".timeline"));
  const [download] = await Promise.all([page.waitForEvent("download"), page.locator("#panel .file").click()]);
  assert.equal(await readFile(await download.path(), "utf8"), '{"id":1,"status":"ok"}');

  await page.goto("execution?id=ticket&step=helper");
  const speakers = await page.locator(".said .who").allTextContents();
  assert.deepEqual(speakers, ["prompt", "model", "tool", "model", "tool", "model"]);
  await page.goto("execution?id=report");
  await see("let_books_close goes on in");
  await page.goto("limits");
  await follow("order-1005");
  await see("Why it waits");
});

test("a question keeps what was typed while the inbox changes, and its answer colours the graph live", async () => {
  const watcher = await visit(shop.key);
  await watcher.goto("execution?id=order-1005");
  await page.goto("inbox");
  const question = page.locator("#asking-order-1005");
  await question.getByLabel("Note").fill("好的 & <b>");
  await shop.order(1030, 2000);
  await see("Ship order 1030");
  await question.getByLabel("Yes").check();
  await press("Send answer", question);
  await question.waitFor({ state: "detached" });
  await watcher.locator(".node.succeeded[data-node=thank]").waitFor();
  const [step] = (await shop.arcrun("trace", "order-1005", "--path", "approve")).steps;
  assert.deepEqual([step.output.data, step.answered_by.name], [{ approved: true, note: "好的 & <b>" }, "operations"]);
  await watcher.context().close();
});

test("a link answers its one question with no account and no script, and a GET changes nothing", async () => {
  const link = await linkTo("order-1014");
  const phone = await visit(null, { viewport: { width: 360, height: 740 }, javaScriptEnabled: false });
  await phone.goto(`${link}?f.0=true`);
  await see("Ship order 1014 to 林美玲?", phone);
  assert.equal(await statusOf("order-1014"), "paused");
  await phone.getByLabel("No", { exact: true }).check();
  await press("Send answer", phone);
  await see("Through this link", phone);
  assert.equal((await phone.request.post(link, { form: { "f.0": "true" } })).status(), 409);
  await phone.goto(link);
  await see('"approved": false', phone);
  assert.equal((await phone.goto(link.slice(0, -1))).status(), 404);
  assert.equal((await phone.goto("inbox")).status(), 401);
  await phone.context().close();
});

test("a key's scope and namespace hold on every page, and its session ends with it", async () => {
  const stranger = await visit((await newKey("--namespace", "other")).key);
  for (const address of PAGES) {
    await stranger.goto(address);
    assert.doesNotMatch(await stranger.innerText("main"), /Okafor|林美玲|Reserves the goods|sales-report/, address);
  }
  const agent = await visit((await newKey("--scope", "agent")).key);
  await agent.goto("inbox");
  await see("so it cannot answer this", agent);
  const post = (who, path, form, origin = shop.url) => who.request.post(path, { form, headers: { origin } });
  const [{ pause_id }] = (await shop.arcrun("status", "order-1023")).pauses;
  assert.equal((await post(agent, "answer", { id: "order-1023", pause: pause_id, "f.0": "true" })).status(), 403);

  const { key } = await newKey("--scope", "read");
  const reader = await visit(key);
  for (const address of PAGES) {
    await reader.goto(address);
    assert.equal(await reader.locator("main form[method=post], main [href^=retry], main [href^=cancel]").count(), 0, address);
    assert.doesNotMatch(await reader.content(), /\/webhooks\/named\//);
  }
  for (const action of ["retry", "cancel", "batch", "answer", "run", "rollback", "schedules"]) {
    assert.equal((await post(reader, action, { id: "order-1023" })).status(), 403, action);
  }
  for (const origin of ["http://127.0.0.1:1", "null", ""]) {
    assert.equal((await post(page, "cancel", { id: "order-1023" }, origin)).status(), 403);
  }
  assert.equal(await statusOf("order-1023"), "paused");

  const [cookie] = await reader.context().cookies();
  assert.deepEqual([cookie.httpOnly, cookie.sameSite, cookie.value.includes(key)], [true, "Lax", false]);
  await shop.arcrun("key", "revoke", key);
  await see("Sign in to the console", reader);
  await reader.getByLabel("API key").fill(key);
  await press("Sign in", reader);
  await reader.getByRole("alert").waitFor();
  await press("Sign out", agent);
  await see("Sign in to the console", agent);
  for (const opened of [stranger, agent, reader]) await opened.context().close();
});

test("what workflows and users wrote stays text", async () => {
  const schema = { type: "object", properties: { [MARKUP]: { type: "string", description: MARKUP, default: MARKUP }, one: { enum: [MARKUP] } } };
  const config = { ask: { component: "user_fill_up", prompt: "{{input.text}}", schema } };
  const workflow = { name: "markup", description: MARKUP, on_pause: "mail-approver", labels: { text: "{{input.text}}" }, config };
  await shop.post("/webhooks/named", { yaml: JSON.stringify({ ...workflow, flow: ["input >> ON_SUCCESS >> ask"] }) });
  await shop.run("markup", "markup", { text: MARKUP });
  const search = `executions?q=${encodeURIComponent(`text=${MARKUP}`)}`;
  for (const address of [search, "execution?id=markup&step=ask", "inbox", "workflows", "workflow?name=markup&tab=text", await linkTo("markup")]) {
    await page.goto(address);
    await see("</textarea></title></pre>");
    assert.equal(await page.locator("#injected, body script").count(), 0, address);
  }
  await page.getByRole("radio").check();
  await press("Send answer");
  await until(async () => (await shop.arcrun("status", "markup")).output?.data, { [MARKUP]: MARKUP, one: MARKUP });
});

test("a retry is previewed, and a batch is confirmed with its count", async () => {
  shop.state.isDown = false;
  await page.goto("execution?id=order-1004");
  await follow("Retry…");
  await see("3 steps would be reused");
  await press("Retry");
  await page.locator(".heading .badge.succeeded").waitFor();
  await follow("Every attempt");
  await see("Retry 1");

  await page.goto("executions?workflow=fulfil-order");
  await press("Retry…");
  await press("Retry 4 executions");
  await see("Done.");
  await until(() => Promise.all(["order-1011", "order-1018", "order-1025", "order-1032"].map(statusOf)), Array(4).fill("succeeded"));
  await page.goto("executions?status=paused");
  await page.getByLabel("Select order-1023").check();
  await press("Cancel…");
  await press("Cancel 1 execution");
  await see("Done.");
  assert.deepEqual([await statusOf("order-1023"), await statusOf("order-1030")], ["cancelled", "paused"]);
  await page.goto("execution?id=order-1030");
  await follow("Cancel…");
  await press("Cancel the execution");
  await page.locator(".heading .badge.cancelled").waitFor();
});

test("a workflow is run from its form and rolled back, and its schedule is paused", async () => {
  await page.goto("workflows");
  await follow("fulfil-order");
  await page.getByLabel("Order number").fill("2000");
  await page.getByLabel("Customer").fill("007");
  await page.getByLabel("Total").fill("9.5");
  await page.getByLabel("SKUs").fill("[1,");
  await press("Run");
  await page.getByRole("alert").waitFor();
  await page.getByLabel("SKUs").fill("[1]");
  await press("Run");
  await page.locator(".heading .badge.succeeded").waitFor();
  const { input } = await shop.arcrun("status", new URL(page.url()).searchParams.get("id"));
  assert.deepEqual(input, { id: 2000, customer: "007", total: 9.5, delivery: "standard", skus: [1] });

  const { yaml } = await shop.arcrun("get", "fulfil-order");
  await shop.post("/webhooks/named", { yaml: yaml.replace("attempts: 3", "attempts: 5") });
  await page.goto("workflow?name=fulfil-order&tab=versions");
  await see("attempts: 5", page.locator(".added"));
  await follow("Version 1");
  await press("Roll back to version 1");
  await see("What version 3 changed");
  assert.equal((await shop.arcrun("get", "fulfil-order")).yaml, yaml);

  await page.goto("schedules");
  await press("Pause");
  await see("Paused", page.locator("table"));
  assert.equal((await shop.arcrun("schedules")).schedules[0].paused, true);
});

test("the link of `arcrun ui` signs in one browser, and a page says when its server is gone", async () => {
  const link = await shop.start("ui", "--no-open");
  const [first, second] = [await visit(null), await visit(null)];
  await first.goto(link);
  await see("local store", first);
  assert.equal((await second.goto(link)).status(), 401);
  shop.processes.at(-1).kill("SIGKILL");
  await see("The server does not answer", first);
});
