name: order-saga
description: Reserve stock, charge the card and wait for the parcel. If any of that fails, refund and release.

input_schema:
  type: object
  required: [id, customer, lines, cents]
  additionalProperties: false
  properties:
    id: {type: string, description: The order.}
    customer: {type: string, description: Whose it is.}
    lines: {type: array, description: What to reserve.}
    cents: {type: integer, description: What to charge.}
    shop: {type: string, default: "https://shop.example.com", description: Where the stock and payment APIs are.}

idempotency_key: "order-{{input.id}}"
limit: {key: "customer-{{input.customer}}", concurrency: 1}
timeout: 7d

flow:
  - input >> ON_SUCCESS >> reserve
  - reserve >> ON_UNDO >> release
  - reserve >> ON_SUCCESS >> charge
  - charge >> ON_UNDO >> refund
  - charge >> ON_SUCCESS >> shipped

# The undos go by the order's id, and not by a reply. So they also run after a call whose reply never came.
config:
  reserve:
    component: http_request
    method: PUT
    url: "{{input.shop}}/holds/{{input.id}}"
    body_json: {customer: "{{input.customer}}", lines: "{{input.lines}}"}
    policy: {retry: {attempts: 5}}
  release:
    component: http_request
    method: DELETE
    url: "{{input.shop}}/holds/{{input.id}}"
    policy: {retry: {attempts: 10}}
  charge:
    component: http_request
    method: POST
    url: "{{input.shop}}/charges"
    body_json: {order: "{{input.id}}", cents: "{{input.cents}}"}
    policy: {retry: {attempts: 5}, limit: {key: payments, rate: 10/s}}
  refund:
    component: http_request
    method: POST
    url: "{{input.shop}}/refunds"
    body_json: {order: "{{input.id}}"}
    policy: {retry: {attempts: 10}, limit: {key: payments, rate: 10/s}}
  shipped: {component: wait_event, name: "shipped-{{input.id}}", policy: {timeout: 3d}}

output: {order: "{{input.id}}", parcel: "{{shipped.data}}"}
