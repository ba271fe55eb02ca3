service: gemini
display_name: Gemini
primitive: static_key
base_url: https://generativelanguage.googleapis.com/v1beta
timeout: 10m
required_secrets:
  - {key: gemini_api_key, label: an API key, help_url: "https://aistudio.google.com/apikey"}
inject:
  header:
    x-goog-api-key: "{{secret.gemini_api_key}}"
examples:
  - parameters: {_path: /models, _method: GET, pageSize: 1}
    data: {models: [{}]}
