name: fulfil-order
description: Reserves the goods, takes the payment and ships. A large order needs a person's approval.
labels: {order: "{{input.id}}", customer: "{{input.customer}}"}
limit: {key: "order-{{input.id}}", concurrency: 1}
on_pause: mail-approver
webhook: {}
input_schema:
  type: object
  required: [id, customer, total]
  properties:
    id: {type: integer, title: Order number}
    customer: {type: string}
    total: {type: number, description: In euros.}
    delivery: {enum: [standard, express], default: standard}
    skus: {type: array, title: SKUs, default: [11]}

flow:
  - input >> FOREACH sku >> reserve
  - input >> IF(total > 1000) >> approve
  - input >> IF(total <= 1000) >> charge
  - approve >> IF(approved) >> charge
  - charge >> ON_SUCCESS >> ship
  - ship >> ON_SUCCESS >> thank

config:
  reserve: {component: http_request, method: POST, url: "{{vars.shop}}/reserve", body: {sku: "{{sku}}"}, policy: {concurrency: 2}}
  approve:
    component: user_fill_up
    prompt: "Ship order {{input.id}} to {{input.customer}}? It comes to €{{input.total}}."
    answer_by: human
    schema:
      type: object
      required: [approved]
      properties:
        approved: {type: boolean, title: Approve it?}
        note: {type: string, description: It goes into the order's record.}
  charge:
    component: http_request
    method: POST
    url: "{{vars.shop}}/charge"
    body: {order: "{{input.id}}", euros: "{{input.total}}"}
    policy: {retry: {attempts: 3, delay: 150ms}}
  ship: {component: trigger_workflow, workflow_name: ship-parcel, input: {order: "{{input.id}}"}}
  thank: {component: http_request, method: POST, url: "{{vars.shop}}/thank", body: {order: "{{input.id}}"}}

output: {order: "{{input.id}}", label: "{{ship.sub_result.data | default(null)}}"}
