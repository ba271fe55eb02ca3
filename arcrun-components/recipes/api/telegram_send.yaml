canonical_id: telegram_send
aliases: [telegram]
description: Send a Telegram message from a bot.
tags: [telegram, message, notify, 通知, 訊息, bot, chat, 消息, 電報, 电报]
auth_service: telegram
endpoint: "/bot{{auth.telegram_bot_token}}/sendMessage"
input_schema:
  type: object
  additionalProperties: false
  required: [chat_id, text]
  properties:
    chat_id: {description: "The chat's id, or a channel's `@name`."}
    text: {x-type: string, description: "The message."}
    parse_mode: {description: "`HTML` or `MarkdownV2`; plain text by default."}
examples:
  - parameters: {chat_id: 42, text: Hello}
    data: {ok: true, result: {text: Hello}}
