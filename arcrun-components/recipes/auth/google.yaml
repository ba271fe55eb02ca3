service: google
display_name: Google
primitive: oauth2
base_url: https://www.googleapis.com
other_base_urls:
  - https://chat.googleapis.com
  - https://docs.googleapis.com
  - https://forms.googleapis.com
  - https://gmail.googleapis.com
  - https://people.googleapis.com
  - https://sheets.googleapis.com
  - https://slides.googleapis.com
  - https://tasks.googleapis.com
required_secrets:
  - {key: google_client_id, label: an OAuth client's id, help_url: "https://console.cloud.google.com/apis/credentials"}
  - {key: google_client_secret, label: that client's secret, help_url: "https://console.cloud.google.com/apis/credentials"}
  - {key: google_refresh_token, label: a refresh token with the scopes that you need, help_url: "https://developers.google.com/oauthplayground"}
token_exchange:
  endpoint: https://oauth2.googleapis.com/token
inject:
  header:
    Authorization: "Bearer {{runtime.access_token}}"
examples:
  - parameters: {_path: /gmail/v1/users/me/labels, _method: GET}
    data: {labels: [{id: INBOX}]}
