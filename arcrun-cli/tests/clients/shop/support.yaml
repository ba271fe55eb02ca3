name: 客服助理
description: 回覆顧客的問題，查詢訂單，必要時退款。
flow:
  - input >> ON_SUCCESS >> helper
  - helper >> TOOL lookup >> get_order
  - get_order >> ON_SUCCESS >> order
  - helper >> TOOL refund >> pay_back
  - pay_back >> ON_SUCCESS >> paid
config:
  helper:
    component: agent
    base_url: "{{vars.shop}}/v1"
    model: small
    prompt: "{{input.message}}"
    tools:
      lookup: {description: Read an order., schema: {type: object}}
      refund: {description: Refund an order., schema: {type: object}}
  get_order: {component: http_request, url: "{{vars.shop}}/orders/{{lookup.id}}"}
  order: {component: set, values: {order: "{{get_order.json}}"}}
  pay_back: {component: http_request, method: POST, url: "{{vars.shop}}/orders/{{refund.id}}/refund"}
  paid: {component: set, values: {is_refunded: true}}
output: "{{helper.text}}"
