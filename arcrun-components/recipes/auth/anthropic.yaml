service: anthropic
display_name: Anthropic
primitive: static_key
base_url: https://api.anthropic.com/v1
timeout: 10m
required_secrets:
  - {key: anthropic_api_key, label: an API key, help_url: "https://platform.claude.com"}
inject:
  header:
    x-api-key: "{{secret.anthropic_api_key}}"
    anthropic-version: "2023-06-01"
examples:
  - parameters: {_path: /models, _method: GET}
    data: {has_more: false}
