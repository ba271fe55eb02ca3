canonical_id: slack_post_message
description: Post a Slack message from a bot.
tags: [slack, message, notify, 通知, 訊息, send, channel, chat, 消息, 頻道, 频道]
auth_service: slack
endpoint: /chat.postMessage
input_schema:
  type: object
  additionalProperties: false
  required: [channel, text]
  properties:
    channel: {x-type: string, description: "The channel's id or name."}
    text: {x-type: string, description: "The message."}
    thread_ts: {x-type: string, x-decimals: 6, description: "The `ts` of a message to answer in its thread."}
    blocks: {description: "Block Kit blocks to show in place of the text."}
examples:
  - parameters: {channel: C0123, text: Hello}
    data: {ok: true, channel: C0123}
