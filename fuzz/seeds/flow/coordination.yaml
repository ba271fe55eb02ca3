name: w
labels: {n: "{{input.n}}"}
idempotency_key: "{{input.text}}"
limit: {key: "k{{input.n}}", concurrency: 1, rate: 10/s}
timeout: 1h
webhook: {verify: hmac, header: x-signature, secret: signing}
flow:
  - input >> FOREACH x IN input.xs >> echo
  - echo >> ON_UNDO >> back
  - input >> ON_SUCCESS >> last
config:
  echo: {value: "{{x}} {{now - 7d}} {{step.idempotency_key}}", policy: {limit: {rate: 1/m}}}
  back: {component: echo}
  last: {component: echo, then: fail, version: 3.10}
