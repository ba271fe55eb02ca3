name: sales-report
description: Sends the year's figures once the books are closed.
flow:
  - tick >> ON_SUCCESS >> let_books_close
  - let_books_close >> ON_SUCCESS >> send
config:
  tick: {component: cron, cron_expr: "0 9 2 1 *", timezone: Asia/Taipei}
  let_books_close: {component: wait, duration: 2h}
  send: {component: http_request, method: POST, url: "{{vars.shop}}/report", body: {day: "{{tick.local_date}}"}}
