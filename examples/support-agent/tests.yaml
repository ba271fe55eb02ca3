tests:
  - name: an order is looked up, and refunded once a person approves
    input: {message: My teapot came broken.}
    mocks:
      helper:
        - calls: [{tool: lookup, arguments: {id: o7}}]
        - calls: [{tool: refund, arguments: {id: o7, reason: It came broken.}}]
        - data: {text: Your money is on its way.}
      get_order: {data: {json: {id: o7, cents: 2400}}}
      pay: {data: {}}
    answers: {ask: {data: {approve: true}, after: 3h}}
    expect:
      output: Your money is on its way.
      steps:
        pay[0]: {input: {url: "https://shop.example.com/orders/o7/refund"}}

  - name: a refund that is declined is not paid
    input: {message: I want my money back.}
    mocks:
      helper:
        - calls: [{tool: refund, arguments: {id: o7, reason: The customer asks.}}]
        - data: {text: We cannot refund this order.}
    answers: {ask: {data: {approve: false}}}
    expect:
      output: We cannot refund this order.
      steps:
        pay[0]: {status: skipped}

  - name: a model that never answers spends its budget
    input: {message: Where is my order?}
    mocks:
      helper: {calls: [{tool: lookup, arguments: {id: o7}}]}
      get_order: {error: HTTP 404, permanent: true}
    expect: {status: failed, failures: [helper]}
