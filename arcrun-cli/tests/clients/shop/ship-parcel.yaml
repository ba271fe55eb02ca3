name: ship-parcel
description: Books a carrier, and makes the label.
flow:
  - input >> ON_SUCCESS >> book_carrier
  - book_carrier >> ON_SUCCESS >> label
config:
  book_carrier: {component: http_request, method: POST, url: "{{vars.shop}}/carrier", body: "{{input}}"}
  label: {component: http_request, url: "{{vars.shop}}/label", as: file}
output: "{{label.body}}"
