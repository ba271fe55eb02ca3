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
