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
