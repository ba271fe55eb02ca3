tests:
  - name: two pages are saved, and the totals are mailed
    now: 2026-05-14T02:00:00Z
    mocks:
      table: {data: {rows: [], count: 0}}
      get:
        - {data: {json: {orders: [{id: 1, customer: Ada, cents: 250}]}, links: {next: "https://shop.example.com/api/orders?page=2"}}}
        - {data: {json: {orders: [{id: 2, customer: Ada, cents: 100}]}, links: {}}}
      save: {data: {rows: [], count: 1}}
      totals: {data: {rows: [{customer: Ada, orders: 2, cents: 350}], count: 1}}
      mail: {data: {recipients: [team@example.com]}}
    expect:
      output: {pages: 2, customers: 1}
      steps:
        get[1]: {input: {url: "https://shop.example.com/api/orders?page=2"}}
        save[1]: {input: {rows: [{id: 2}]}}
        mail: {input: {subject: Orders up to 2026-05-14, attachments: [{content: "customer,orders,cents\nAda,2,350\n"}]}}

  - name: no report goes out if a page cannot be read
    mocks:
      table: {data: {rows: [], count: 0}}
      get: {error: HTTP 503}
    expect:
      status: failed
      steps:
        get[0]: {attempts: 5}
        mail: {status: blocked}
