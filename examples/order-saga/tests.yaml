tests:
  - name: a paid order ends when its parcel is shipped
    input: {id: o1, customer: ada, lines: [tea], cents: 450}
    mocks: {reserve: {data: {}}, charge: {data: {}}}
    answers: {shipped: {data: {carrier: post}, after: 1d}}
    expect:
      idempotency_key: order-o1
      output: {order: o1, parcel: {carrier: post}}
      undone: []

  - name: a declined card releases the stock, and refunds nothing
    input: {id: o1, customer: ada, lines: [tea], cents: 450}
    mocks: {reserve: {data: {}}, charge: {error: HTTP 402, permanent: true}, release: {data: {}}}
    expect:
      status: failed
      undone: [reserve]
      steps:
        release: {input: {url: "https://shop.example.com/holds/o1"}}

  - name: a parcel that never ships is refunded, and then released
    input: {id: o1, customer: ada, lines: [tea], cents: 450}
    mocks: {reserve: {data: {}}, charge: {data: {}}, refund: {data: {}}, release: {data: {}}}
    expect: {status: failed, failures: [shipped], undone: [charge, reserve], elapsed: 3d}
