// Usage: node screenshot.mjs ARCRUN FILE. Makes the README's picture of the console; `scripts/screenshot` runs it.

import { openShop } from "./shop.mjs";

const [program, path] = process.argv.slice(2);
const shop = await openShop(program, { orders: 1, products: 1 });
try {
  await shop.order(1004, 45);
  const page = await shop.visit(shop.key, { viewport: { width: 1360, height: 900 }, deviceScaleFactor: 1.5 });
  await page.goto("execution?id=order-1004&open=input&step=charge");
  await page.screenshot({ path });
} finally {
  await shop.close();
}
