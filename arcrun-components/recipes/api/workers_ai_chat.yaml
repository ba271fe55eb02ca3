canonical_id: workers_ai_chat
description: Ask a model of Cloudflare Workers AI. The output has its answer as `text` beside `data`.
tags: [cloudflare, llm, model, 模型]
auth_service: cloudflare
endpoint: "/accounts/{{auth.cloudflare_account_id}}/ai/run/{{model | default('@cf/meta/llama-3.3-70b-instruct-fp8-fast')}}"
body_template:
  messages: [{role: user, content: "{{prompt}}"}]
  max_tokens: "{{max_tokens | default(2048)}}"
response_map: {text_path: [result.response, result.choices.0.message.content]}
input_schema:
  type: object
  additionalProperties: false
  required: [prompt]
  properties:
    prompt: {x-type: string, description: "The question."}
    model: {description: "The model; by default Llama 3.3 70B."}
    max_tokens: {description: "The longest answer; 2048 by default."}
examples:
  - parameters: {prompt: Say hi.}
    data: {success: true, result: {response: Hi.}}
