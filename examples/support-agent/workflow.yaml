name: support-agent
description: A model answers a customer. It looks orders up by itself, and refunds one only if a person approves.

input_schema:
  type: object
  required: [message]
  additionalProperties: false
  properties:
    message: {type: string, description: What the customer wrote.}
    shop: {type: string, default: "https://shop.example.com", description: Where the API of the orders is.}
    base_url: {type: string, default: "http://localhost:11434/v1", description: A server that has OpenAI's API.}
    model: {type: string, default: llama3.2, description: A model of that server that can call tools.}

flow:
  - input >> ON_SUCCESS >> helper
  - helper >> TOOL lookup >> get_order
  - get_order >> ON_SUCCESS >> order
  - helper >> TOOL refund >> ask
  - ask >> IF(approve) >> pay
  - pay >> ON_SUCCESS >> paid

config:
  helper:
    component: agent
    base_url: "{{input.base_url}}"
    model: "{{input.model}}"
    system: You help customers with their orders. Look an order up before you refund it. A colleague may decline a refund.
    prompt: "{{input.message}}"
    tools:
      lookup:
        description: Read an order.
        schema: {type: object, required: [id], properties: {id: {type: string}}}
      refund:
        description: Refund an order in full.
        schema: {type: object, required: [id, reason], properties: {id: {type: string}, reason: {type: string}}}
    budget: {turns: 10, tokens: 50000}
    policy: {retry: {attempts: 3}}
  get_order:
    component: http_request
    url: "{{input.shop}}/orders/{{lookup.id}}"
    policy: {retry: {attempts: 3}}
  # The model gets what a body ends with. A whole reply would show it the headers and cookies too.
  order: {component: set, values: {order: "{{get_order.json}}"}}
  ask:
    component: user_fill_up
    prompt: "Refund the order {{refund.id}}? The reason given: {{refund.reason}}"
    schema: {type: object, required: [approve], properties: {approve: {type: boolean}}}
    answer_by: human
  pay:
    component: http_request
    method: POST
    url: "{{input.shop}}/orders/{{refund.id}}/refund"
  paid: {component: set, values: {is_refunded: true}}

output: "{{helper.text}}"
