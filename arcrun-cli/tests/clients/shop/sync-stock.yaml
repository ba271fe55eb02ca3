name: sync-stock-levels-from-the-regional-warehouse-api
description: Copies the stock level of every product.
flow:
  - input >> ON_SUCCESS >> list
  - list >> FOREACH sku IN list.data >> update
  - list >> ON_SUCCESS >> summary
config:
  list: {component: code, code: "return Array.from({length: input}, (_, sku) => sku)", input: "{{input.products}}"}
  update: {component: http_request, method: PUT, url: "{{vars.shop}}/stock", body: {sku: "{{sku}}"}, policy: {concurrency: 16}}
  summary: {component: set, values: {products: "{{input.products}}"}}
