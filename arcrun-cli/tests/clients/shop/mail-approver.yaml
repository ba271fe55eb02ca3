name: mail-approver
description: Mails the link to a question.
flow:
  - input >> ON_SUCCESS >> mail
config:
  mail: {component: http_request, method: POST, url: "{{vars.shop}}/mail", body: "{{input}}"}
