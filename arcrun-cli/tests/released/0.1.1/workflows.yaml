# The workflows that the release added to its examples, manual and skills.
---
name: helpdesk
flow:
  - input >> ON_SUCCESS >> helper
  - helper >> TOOL lookup >> get_order
  - helper >> TOOL refund >> ask
  - ask >> IF(approve) >> pay
config:
  helper:
    component: agent
    api: anthropic
    system: You help customers with their orders.
    prompt: "{{input.message}}"
    tools:
      lookup: {description: Read an order., schema: {type: object, required: [id], properties: {id: {type: string}}}}
      refund: {description: Refund an order., schema: {type: object, required: [id], properties: {id: {type: string}}}}
    budget: {turns: 10, tokens: 50000}
  get_order: {component: http_request, url: "https://shop.example.com/orders/{{lookup.id}}"}
  ask: {component: user_fill_up, prompt: "Refund {{refund.id}}?", answer_by: human}
  pay: {component: http_request, method: POST, url: "https://shop.example.com/orders/{{refund.id}}/refund"}
output: "{{helper.text}}"
---
name: hello
flow: [input >> ON_SUCCESS >> greet]
config:
  greet: {component: set, values: {text: "Hello, {{input.name}}!"}}
output: "{{greet.data}}"
---
name: parcel
flow:
  - input >> ON_SUCCESS >> shipped
config:
  shipped: {component: wait_event, name: "shipped-{{input.id}}", policy: {timeout: 3d}}
output: "Sent by {{shipped.carrier}}"
---
name: charge
limit: {key: "customer-{{input.customer}}", concurrency: 1}
flow:
  - input >> ON_SUCCESS >> confirm
  - confirm >> ON_SUCCESS >> pay
config:
  confirm: {component: user_fill_up, prompt: Charge them?}
  pay:
    component: http_request
    method: POST
    url: https://pay.example.com/charges
    policy: {limit: {key: payments, rate: 10/s}}
---
name: trip
flow:
  - input >> ON_SUCCESS >> flight
  - flight >> ON_UNDO >> drop_flight
  - flight >> ON_SUCCESS >> hotel
  - hotel >> ON_UNDO >> drop_hotel
  - hotel >> ON_SUCCESS >> car
config:
  flight: {component: set, values: {booking: F1}}
  drop_flight: {component: set, values: {dropped: "{{flight.booking}}"}}
  hotel: {component: set, values: {booking: H1}}
  drop_hotel: {component: set, values: {dropped: "{{hotel.booking}}"}}
  car: {component: fail, message: No car is left}
---
name: alert
flow:
  - input >> ON_SUCCESS >> note
config:
  note: {component: set, values: {text: "{{input.workflow}} has {{input.status}}: {{input.error}}"}}
---
name: slow
timeout: 200ms
on_failure: alert
flow:
  - input >> ON_SUCCESS >> nap
config:
  nap: {component: wait, duration: 1h}
---
name: sales
flow: [input >> ON_SUCCESS >> read, read >> ON_SUCCESS >> total]
config:
  read: {component: parse_data, format: csv, from: "{{input.report}}", columns: [item, cents]}
  total: {component: array_ops, operation: sum, input: "{{read.rows}}", args: {key: cents}}
output: {file: "{{input.report}}", cents: "{{total.result}}"}
---
name: renewal
flow: [input >> ON_SUCCESS >> due]
config:
  due:
    component: date_ops
    operation: add
    input: "{{input.paid}}"
    args: {duration: 1mo, timezone: Europe/Berlin, layout: "%F %H:%M"}
output: "{{due.result}}"
---
name: refund
flow:
  - input >> ON_SUCCESS >> ask
  - ask >> IF(approve) >> pay
config:
  ask: {component: user_fill_up, prompt: "Refund {{input.amount}}?"}
  pay: {component: write_file, path: refund.txt, content: "Refunded {{input.amount}}"}
output: {receipt: "{{pay.path}}"}
---
name: return
flow: [input >> ON_SUCCESS >> call]
config:
  call: {component: trigger_workflow, workflow_name: refund, input: {amount: 25}}
output: "{{call.sub_result.data}}"
---
name: invoice
labels: {order: "{{input.id}}"}
flow: [input >> ON_SUCCESS >> write]
config:
  write: {component: write_file, path: "invoices/{{input.id}}.txt", content: "Order {{input.id}}"}
output: "{{write.path}}"
---
name: expense
flow:
  - input >> ON_SUCCESS >> ask
  - ask >> IF(approve) >> approved
  - ask >> IF(!approve) >> rejected
  - ask >> ON_FAIL >> unanswered
config:
  ask:
    component: user_fill_up
    prompt: "Pay {{input.euros}} euros for {{input.item}}?"
    schema: {type: object, required: [approve], properties: {approve: {type: boolean}}}
    answer_by: human
    expires_in: 2d
  approved: {component: set, values: {decision: pay}}
  rejected: {component: set, values: {decision: refuse}}
  unanswered: {component: set, values: {decision: escalate}}
---
name: mail-approver
flow: [input >> ON_SUCCESS >> mail]
config:
  mail:
    component: send_mail
    server: "{{credential.smtp}}"
    from: arcrun@example.com
    to: finance@example.com
    subject: "A question from {{input.workflow}}"
    text: "{{input.prompt}}\n\nAnswer here: {{input.url}}"
---
name: copy
flow:
  - input >> FOREACH name IN input.names >> read
  - read >> ON_SUCCESS >> write
config:
  read: {component: read_file, path: "{{name}}.txt"}
  write: {component: write_file, path: "copies/{{name}}.txt", content: "{{read.text}}"}
output: {tried: "{{input.results.length}}"}
---
name: paid
webhook: {verify: stripe, secret: stripe_whsec}
flow: [webhook >> IF(type == "charge.succeeded") >> note]
config:
  note: {component: kbdb_create_block, content: "{{input.data.object.id}} is paid"}
---
name: count
flow: [input >> ON_SUCCESS >> words]
config:
  words: {component: exec, argv: [wc, -w], stdin: "{{input.text}}"}
output: "{{words.json}}"
---
name: orders
flow: [input >> ON_SUCCESS >> save, save >> ON_SUCCESS >> total]
config:
  save:
    component: sql
    url: sqlite://shop.db
    query: |
      create table if not exists orders (id integer primary key, cents integer);
      insert into orders (id, cents) values (:id, :cents)
    rows: "{{input.orders}}"
    once: true
  total:
    component: sql
    url: sqlite://shop.db
    query: select sum(cents) as cents from orders where cents >= :least
    params: {least: 100}
output: {saved: "{{save.count}}", cents: "{{total.rows.0.cents}}"}
---
name: report
flow: [input >> ON_SUCCESS >> mail]
config:
  mail:
    component: send_mail
    server: "{{credential.smtp}}"
    from: Shop <shop@example.com>
    to: "{{input.email}}"
    subject: "Your order {{input.id}}"
    text: The invoice is attached.
    attachments: ["{{input.invoice}}", {name: note.txt, content: Thank you.}]
    policy: {retry: {attempts: 5, delay: 1m}}
---
name: shipping
description: Work out what it costs to ship an order.
input_schema: {type: object, required: [total], properties: {total: {type: number}}}
vars: {fee: 5}
flow:
  - input >> ON_SUCCESS >> is_large
  - is_large >> ON_TRUE >> free
  - is_large >> ON_FALSE >> paid
config:
  is_large: {component: if_control, input: {total: "{{input.total}}"}, condition: total >= 50}
  free: {component: set, values: {fee: 0}}
  paid: {component: set, values: {fee: "{{vars.fee}}"}}
output: {total: "{{input.total}}", fee: "{{paid.fee | default(0)}}"}
---
name: double
flow:
  - input >> FOREACH n IN input.numbers >> twice
  - input >> ON_SUCCESS >> report
config:
  twice: {component: number_ops, operation: multiply, input: "{{n}}", args: {value: 2}}
  report: {component: set, values: {items: "{{input.results.length}}", last: "{{input.results.2.data.result}}"}}
output: "{{report.data}}"
---
name: label
flow: [input >> ON_SUCCESS >> label]
config:
  label:
    component: set
    values:
      count: "{{input.tags.length}}"
      text: '{{input.city | upper}}: {{input.tags | join(", ")}}'
      note: "{{input.note}}"
output: "{{label.data}}"
---
name: job
flow: [input >> ON_SUCCESS >> work]
config:
  work: {component: set, values: {done: true}}
---
name: remember
flow: [input >> ON_SUCCESS >> save]
config:
  save:
    component: kbdb_ingest
    source: handbook
    chunks: [Refunds are paid within five days., The office is closed on Sundays.]
---
name: show
flow: [input >> ON_SUCCESS >> read]
config:
  read: {component: read_file, path: "{{input.path}}"}
---
name: announce
flow: [input >> ON_SUCCESS >> post]
config:
  post: {component: slack_post_message, channel: "#releases", text: "Version {{input.version}} is out"}
---
name: publish
flow:
  - read >> ON_SUCCESS >> ask
  - ask >> IF(approve) >> copy
config:
  read: {component: read_file, path: out/report.txt}
  ask:
    component: user_fill_up
    prompt: "Publish this report? {{read.text | trim}}"
    schema: {type: object, required: [approve], properties: {approve: {type: boolean}}}
  copy: {component: write_file, path: public/report.txt, content: "{{read.text}}"}
output: {published: "{{copy.path}}"}
---
name: build
description: Download a source file, run a program on it, and upload what the program prints.

input_schema:
  type: object
  additionalProperties: false
  required: [source, target]
  properties:
    source: {type: string, pattern: "^https?://", description: What to download.}
    target: {type: string, pattern: "^https?://", description: Where to put the result.}

flow:
  - input >> ON_SUCCESS >> download
  - download >> ON_SUCCESS >> pack
  - pack >> ON_SUCCESS >> upload

config:
  download:
    component: http_request
    url: "{{input.source}}"
    as: file
    policy: {retry: {attempts: 3}}
  pack:
    component: exec
    argv: [gzip, "-9", --no-name]
    stdin: "{{download.body}}"
    as: file
    policy: {timeout: 10m}
  upload:
    component: http_request
    method: PUT
    url: "{{input.target}}"
    headers: {Content-Type: application/gzip}
    body: "{{pack.stdout}}"
    policy: {retry: {attempts: 3}}

output:
  downloaded: "{{download.body.size}}"
  uploaded: "{{pack.stdout.size}}"
---
name: nightly-sync
description: Each night, page through an API's orders, upsert them into a database, and mail the totals as a CSV.

input_schema:
  type: object
  additionalProperties: false
  properties:
    api: {type: string, default: "https://shop.example.com/api/orders", description: The first page.}
    database: {type: string, default: "sqlite://orders.db", description: Where the orders go.}
    to: {type: string, default: team@example.com, description: Who gets the report.}

flow:
  - nightly >> ON_SUCCESS >> table
  - table >> REPEAT page UNTIL(!next) >> get
  - get >> ON_SUCCESS >> save
  - save >> ON_SUCCESS >> turn
  - table >> ON_SUCCESS >> totals
  - totals >> ON_SUCCESS >> csv
  - csv >> ON_SUCCESS >> mail

config:
  nightly: {component: cron, cron_expr: "0 2 * * *", timezone: UTC}
  table:
    component: sql
    url: "{{input.database}}"
    query: create table if not exists orders (id bigint primary key, customer text not null, cents bigint not null)
  get:
    component: http_request
    url: "{{page.previous.next | default(input.api)}}"
    policy: {retry: {attempts: 5}}
  save:
    component: sql
    url: "{{input.database}}"
    # An upsert can be repeated, so it needs no `once`.
    query: >-
      insert into orders (id, customer, cents) values (:id, :customer, :cents)
      on conflict (id) do update set customer = excluded.customer, cents = excluded.cents
    rows: "{{get.json.orders}}"
    policy: {retry: {attempts: 3}}
  turn:
    component: set
    values: {next: "{{get.links.next}}"}
  totals:
    component: sql
    url: "{{input.database}}"
    query: select customer, count(*) as orders, sum(cents) as cents from orders group by customer order by customer
  csv: {component: format_data, format: csv, rows: "{{totals.rows}}", columns: [customer, orders, cents]}
  mail:
    component: send_mail
    server: "{{credential.smtp}}"
    from: Nightly sync <sync@example.com>
    to: "{{input.to}}"
    subject: "Orders up to {{date.today}}"
    text: "The totals of {{totals.count}} customers are attached."
    attachments: [{name: totals.csv, content: "{{csv.text}}"}]
    policy: {retry: {attempts: 5, delay: 1m}}

output:
  pages: "{{table.results.length}}"
  customers: "{{totals.count}}"
---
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
---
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
---
name: ticket
description: Answer a ticket from the wiki.
flow:
  - input >> ON_SUCCESS >> helper
  - helper >> TOOL search >> wiki
  - helper >> TOOL reply >> check
  - check >> IF(approve) >> send
config:
  helper:
    component: agent
    api: anthropic
    system: Search the wiki before you reply.
    prompt: "{{input.ticket}}"
    tools:
      search: {description: Search the wiki., schema: {type: object, required: [words], properties: {words: {type: string}}}}
      reply: {description: Send the reply., schema: {type: object, required: [text], properties: {text: {type: string}}}}
    budget: {turns: 10, tokens: 40000}
    policy: {retry: {attempts: 3}}
  wiki: {component: http_request, url: "https://wiki.example.com/search?q={{search.words}}"}
  check: {component: user_fill_up, prompt: "Send this? {{reply.text}}", answer_by: human}
  send: {component: http_request, method: POST, url: "https://desk.example.com/replies", body: "{{reply.text}}"}
output: "{{helper.text}}"
---
name: booking
description: Hold a room, and wait a day for its payment.
limit: {key: "room-{{input.room}}", concurrency: 1}
timeout: 2d
flow:
  - input >> ON_SUCCESS >> hold
  - hold >> ON_UNDO >> free
  - hold >> ON_SUCCESS >> paid
config:
  hold:
    component: http_request
    method: PUT
    url: "https://hotel.example.com/holds/{{input.id}}"
    policy: {retry: {attempts: 3}, limit: {key: hotel, rate: 5/s}}
  free:
    component: http_request
    method: DELETE
    url: "https://hotel.example.com/holds/{{input.id}}"
    policy: {retry: {attempts: 10}, limit: {key: hotel, rate: 5/s}}
  paid: {component: wait_event, name: "paid-{{input.id}}", policy: {timeout: 1d}}
output: "{{paid.data}}"
---
name: receipt
description: Record each payment once, and mail a receipt.
webhook: {verify: stripe, secret: stripe_whsec}
flow:
  - webhook >> IF(type == "charge.succeeded") >> record
  - record >> ON_SUCCESS >> mail
config:
  record:
    component: sql
    url: "{{credential.warehouse}}"
    query: insert into payments (charge, cents) values (:charge, :cents) returning number
    params: {charge: "{{input.data.object.id}}", cents: "{{input.data.object.amount}}"}
    once: true
    policy: {retry: {attempts: 5}}
  mail:
    component: send_mail
    server: "{{credential.smtp}}"
    from: shop@example.com
    to: "{{input.data.object.receipt_email}}"
    subject: "Receipt {{record.rows.0.number}}"
    text: Thank you for your payment.
    policy: {retry: {attempts: 5, delay: 1m}}
