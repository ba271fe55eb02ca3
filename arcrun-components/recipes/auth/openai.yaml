service: openai
display_name: OpenAI
primitive: static_key
base_url: https://api.openai.com/v1
timeout: 10m
required_secrets:
  - {key: openai_api_key, label: an API key, help_url: "https://platform.openai.com/api-keys"}
inject:
  header:
    Authorization: "Bearer {{secret.openai_api_key}}"
examples:
  - parameters: {_path: /models, _method: GET}
    data: {object: list}
