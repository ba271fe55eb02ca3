// Three durable steps, as a service of Restate's. It prints the port that it listens on.
import { createServer } from "node:http2";
import { createEndpointHandler, service } from "@restatedev/restate-sdk";

// The SDK is written for Node.js 22.
Promise.withResolvers ??= () => {
  let settle;
  const promise = new Promise((resolve, reject) => {
    settle = { resolve, reject };
  });
  return { promise, ...settle };
};

/**
 * @param {import("@restatedev/restate-sdk").Context} context
 * @param {{count: number}} input
 * @returns {Promise<number>}
 */
async function run(context, { count }) {
  const first = await context.run("first", () => count + 1);
  const second = await context.run("second", () => first + 1);
  return await context.run("third", () => second + 1);
}

const server = createServer(createEndpointHandler({ services: [service({ name: "chain", handlers: { run } })] }));
server.listen(0, "127.0.0.1", () => console.log(`port ${server.address().port}`));
