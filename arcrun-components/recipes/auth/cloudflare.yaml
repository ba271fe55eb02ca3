service: cloudflare
display_name: Cloudflare
primitive: static_key
base_url: https://api.cloudflare.com/client/v4
timeout: 10m
required_secrets:
  - {key: cloudflare_api_token, label: an API token, help_url: "https://dash.cloudflare.com/profile/api-tokens"}
  - {key: cloudflare_account_id, label: the account's id, help_url: "https://dash.cloudflare.com"}
inject:
  header:
    Authorization: "Bearer {{secret.cloudflare_api_token}}"
examples:
  - parameters: {_path: /user/tokens/verify, _method: GET}
    data: {success: true}
