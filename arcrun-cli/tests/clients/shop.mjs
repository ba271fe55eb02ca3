// A server whose store holds the work of a small shop, and a browser that is signed in to its console.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

const WORKFLOWS = join(import.meta.dirname, "shop");
const TURNS = [
  { content: "I will look the order up first.", tool_calls: [call("lookup", { id: "1042" })] },
  { content: "It arrived broken, so a refund is due.", tool_calls: [call("refund", { id: "1042", reason: "壞掉了" })] },
  { content: "Sorry about the teapot. Order 1042 is refunded in full." },
];

function call(name, given) {
  return { id: name, type: "function", function: { name, arguments: JSON.stringify(given) } };
}

/** Stands in for the shop's services, its mail server and a model. While `isDown`, some items and payments fail. */
async function mock(state) {
  const server = createServer(async (request, response) => {
    const body = JSON.parse((await request.toArray()).join("") || "{}");
    const reply = (status, value) => response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    if (request.url === "/mail") state.mails.push(body);
    if (request.url === "/v1/chat/completions") {
      const message = { role: "assistant", ...TURNS[body.messages.filter(({ role }) => role === "assistant").length] };
      const finish_reason = message.tool_calls ? "tool_calls" : "stop";
      return reply(200, { choices: [{ message, finish_reason }], usage: { prompt_tokens: 412, completion_tokens: 38 } });
    }
    if (!request.url.startsWith("/stock")) await sleep(request.url === "/charge" ? 180 : 70);
    if (state.isDown && request.url === "/charge" && body.order % 7 === 3) return reply(503, { error: "the bank is busy" });
    if (state.isDown && request.url.startsWith("/stock") && body.sku % 400 === 137) return reply(422, { error: "unknown SKU" });
    reply(200, { id: body.order ?? body.sku ?? 1, status: "ok" });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

export async function openShop(program, { orders, products }) {
  const folder = await mkdtemp(join(tmpdir(), "arcrun-console-"));
  const state = { isDown: true, mails: [] };
  const services = await mock(state);
  const base = `http://127.0.0.1:${services.address().port}`;
  const config = { store: "sqlite://runs.db?sync=normal", allow_net: ["127.0.0.1"], vars: { shop: base } };
  await writeFile(join(folder, "config.yaml"), JSON.stringify(config));
  const options = { cwd: folder, env: { HOME: folder, USER: "ada", ARCRUN_CONFIG: join(folder, "config.yaml") } };
  const arcrun = async (...words) => {
    const { stdout } = await promisify(execFile)(program, ["--json", ...words], options).catch((failed) => failed);
    return JSON.parse(stdout).data ?? JSON.parse(stdout).detail;
  };
  const processes = [];
  /** Gives the first address that it prints. */
  const start = (...words) =>
    new Promise((resolve, reject) => {
      const process = spawn(program, words, options).on("exit", () => reject(new Error(`arcrun ${words} has ended`)));
      const read = (text) => /http:\S+/.test(text) && resolve(/http:\S+/.exec(text)[0]);
      for (const stream of [process.stdout, process.stderr]) stream.setEncoding("utf8").on("data", read);
      processes.push(process);
    });
  const { key } = await arcrun("key", "create", "--label", "operations");
  await arcrun("push", ...(await readdir(WORKFLOWS)).map((name) => join(WORKFLOWS, name)));
  const url = await start("serve", "--listen", "127.0.0.1:0");
  const post = async (path, body) => {
    const headers = { authorization: `Bearer ${key}` };
    return (await fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) })).json();
  };
  const run = (name, execution_id, input, query = "") => post(`/execute${query}`, { name, execution_id, input });
  const order = (id, total, query) =>
    run("fulfil-order", `order-${id}`, { id, total, customer: ["林美玲", "Okafor", "Müller"][id % 3], skus: [11, 12, 13] }, query);
  // The first goes alone, so that it is the last in a list however the others race.
  const nth = (place) => order(1001 + place, place % 9 === 4 ? 1280 : 45);
  await nth(0);
  await Promise.all(Array.from({ length: orders - 1 }, (_, place) => nth(place + 1)));
  await run("sync-stock-levels-from-the-regional-warehouse-api", "stock", { products });
  await run("客服助理", "ticket", { message: "My teapot (order 1042) arrived broken. 可以退款嗎？" });
  await run("sales-report", "report", {}, "?async=1");

  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
  const visit = async (secret, contextOptions) => {
    const page = await (await browser.newContext({ baseURL: `${url}/ui/`, timezoneId: "UTC", ...contextOptions })).newPage();
    if (secret) {
      await page.goto("executions");
      await page.getByLabel("API key").fill(secret);
      await page.getByRole("button", { name: "Sign in" }).click();
      await page.getByRole("heading", { name: "Executions", exact: true }).waitFor();
    }
    return page;
  };
  const close = async () => {
    await browser.close();
    for (const process of processes) process.kill("SIGKILL");
    services.close().closeAllConnections();
    await rm(folder, { recursive: true, force: true, maxRetries: 5 });
  };
  return { arcrun, close, folder, key, order, post, processes, run, start, state, url, visit };
}
