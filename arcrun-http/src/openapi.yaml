# The `components` of the OpenAPI document. The table in routes.rs names them.
securitySchemes:
  bearer: {type: http, scheme: bearer, description: An `ak_…` key.}
  header: {type: apiKey, in: header, name: X-Arcrun-API-Key}

parameters:
  async: {name: async, in: query, description: Answer 202 once the request is stored., schema: {enum: ["0", "1", "false", "true"]}}
  wait_ms: {name: wait_ms, in: query, description: How long to wait for the result., schema: {type: integer, minimum: 0, maximum: 300000, default: 25000}}
  limit: {name: limit, in: query, description: The most rows to give., schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
  cursor: {name: cursor, in: query, description: The `next_cursor` of the page before., schema: {type: string}}
  status: {name: status, in: query, description: Only executions with this status., schema: {enum: [running, paused, succeeded, failed, cancelled]}}
  workflow: {name: workflow, in: query, description: Only executions of this workflow., schema: {type: string}}
  label: {name: label, in: query, description: "Only those with this label, written `NAME=VALUE`. It may be repeated.", schema: {type: string, pattern: "="}}
  since: {name: since, in: query, description: "Only those that started since then, such as `24h` or `2026-03-01T09:00:00Z`.", schema: {type: string}}
  until: {name: until, in: query, description: Only those that started before then., schema: {type: string}}
  failed_items: {name: failed_items, in: query, description: Only those with failed loop items., schema: {enum: ["0", "1", "false", "true"]}}
  history: {name: history, in: query, description: "Every attempt, through every retry.", schema: {enum: ["0", "1", "false", "true"]}}
  version: {name: version, in: query, description: An earlier version., schema: {type: integer, minimum: 1}}
  path: {name: path, in: query, description: "One step whole, such as `post[3]`.", schema: {type: string}}
  need: {name: query, in: query, description: "What the step must do, in plain words.", schema: {type: string}}
  file_name: {name: name, in: query, description: What the file is called., schema: {type: string}}
  token: {name: token, in: query, description: "The token of a `callback_url`, in place of a key.", schema: {type: string}}
  idempotency_key: {name: Idempotency-Key, in: header, description: A repeat gives the execution that this key started., schema: {type: string, minLength: 1, maxLength: 256}}
  event_id: {name: id, in: query, description: A second event of this name and id is dropped. The header `Idempotency-Key` does the same., schema: {type: string, minLength: 1, maxLength: 256}}
  last_event_id: {name: Last-Event-ID, in: header, description: Resume after this event., schema: {type: string, pattern: "^[0-9]{0,18}$"}}

requestBodies:
  Input:
    description: The workflow's input. A form's values get the types of its `input_schema`, and its uploads become file values. Any other body that is not JSON becomes the input's `body`.
    content:
      application/json: {schema: {}}
      application/x-www-form-urlencoded: {schema: {type: object}}
      multipart/form-data: {schema: {type: object}}
      text/plain: {schema: {type: string}}
      application/octet-stream: {schema: {type: string, format: binary}}
  Callback:
    required: true
    content:
      application/json:
        schema:
          type: object
          required: [task_id]
          properties:
            task_id: {type: [string, number]}
            success: {type: [boolean, "null"]}
            data: {}
            error: {}
            execution_id: {type: [string, "null"], description: "With a key, lets the callback come before its pause."}
  Workflow:
    required: true
    content:
      application/json:
        schema: {type: object, required: [yaml], additionalProperties: false, properties: {yaml: {type: string}}}
      application/yaml: {schema: {type: object}}
  Validation:
    required: true
    content:
      application/json:
        schema:
          type: object
          required: [yaml]
          additionalProperties: false
          properties: {yaml: {type: string}, unattended: {type: boolean}}
  Preview:
    required: true
    content:
      application/json:
        schema:
          type: object
          anyOf:
            - {required: [yaml], properties: {yaml: {type: string}}}
            - {required: [name], properties: {name: {type: string}}}
          additionalProperties: false
          properties:
            yaml: {type: [string, "null"]}
            name: {type: [string, "null"]}
            input: {}
            read: {type: boolean, description: Really run the steps that only read.}
  Run:
    required: true
    content:
      application/json:
        schema:
          type: object
          anyOf:
            - {required: [yaml], properties: {yaml: {type: string}}}
            - {required: [name], properties: {name: {type: string}}}
          additionalProperties: false
          properties:
            yaml: {type: [string, "null"]}
            name: {type: [string, "null"]}
            input: {}
            execution_id: {type: [string, "null"], description: "Chooses the id. Without `once`, a finished execution of that id runs again in full."}
            once: {type: boolean, description: "Starts, resumes or reports the execution of that id."}
            labels: {type: object, additionalProperties: {type: [string, number, boolean]}}
  Answer:
    content:
      application/json:
        schema:
          type: object
          description: It has at most one of `data`, `fail` and `rerun`.
          additionalProperties: false
          properties: {pause_id: {type: [string, "null"]}, data: {}, fail: {type: [string, "null"]}, rerun: {type: boolean}}
  Retry:
    content:
      application/json:
        schema:
          type: object
          additionalProperties: false
          properties:
            yaml: {type: [string, "null"], description: The fixed workflow.}
            latest: {type: boolean, description: Retry with the latest pushed version.}
            dry_run: {type: boolean}
            new_keys: {type: boolean, description: "Gives each step a new idempotency key, which can repeat an effect. Not for an agent's key."}
  Cancel:
    content:
      application/json:
        schema:
          type: object
          properties:
            no_undo: {type: boolean, description: "Runs no undo, and stops one that is under way. Not for an agent's key."}
  Batch:
    required: true
    description: With `{}`, it takes every execution of the namespace that it can.
    content:
      application/json:
        schema:
          type: object
          additionalProperties: false
          properties:
            workflow: {type: string}
            status: {enum: [running, paused, succeeded, failed, cancelled]}
            labels: {type: object, additionalProperties: {type: [string, number, boolean]}}
            since: {type: string}
            until: {type: string}
            failed_items: {type: boolean}
            execution_ids: {type: array, items: {type: string}}
            dry_run: {type: boolean, description: Only list the executions.}
            latest: {type: boolean, description: "For a retry: with the latest pushed version."}
            older_than: {type: string, description: "For a prune: how long ago they must have finished, such as `30d`."}
  Rollback:
    required: true
    content:
      application/json:
        schema: {type: object, required: [to], additionalProperties: false, properties: {to: {type: integer, minimum: 1}}}
  Event:
    description: The event's data. With no body it is `null`.
    content:
      application/json: {schema: {}}
  File:
    description: The file's bytes. The request's `Content-Type` becomes its media type.
    content:
      application/octet-stream: {schema: {type: string, format: binary}}
  JsonRpc:
    required: true
    content:
      application/json: {schema: {type: object}}

responses:
  Reply:
    description: The result, and what can be done next.
    content:
      application/json:
        schema:
          type: object
          required: [ok, data, hints]
          properties: {ok: {const: true}, data: {type: object}, hints: {type: array, items: {type: string}}}
  Error:
    description: What went wrong, and what to do about it.
    content:
      application/json:
        schema:
          type: object
          required: [ok, error_code, human_message, next_actions, detail]
          properties:
            ok: {const: false}
            error_code: {type: string}
            human_message: {type: string}
            next_actions: {type: array, minItems: 1, items: {type: string}}
            detail: {type: object}
            success: {const: false, description: From a webhook whose execution has failed.}
            error: {type: string, description: Why it failed.}
            execution_id: {type: string}
  Triggered:
    description: The execution has succeeded.
    content:
      application/json:
        schema:
          type: object
          required: [success, data, duration_ms, execution_id]
          properties:
            success: {const: true}
            data: {description: Its output.}
            duration_ms: {type: integer}
            execution_id: {type: string}
            failure_count: {type: integer, description: Given if items of a loop have failed.}
            warnings: {type: array, description: Given if the key had started an execution on another input.}
  Accepted:
    description: The execution is stored, and is running or waits for an answer; or its key has run before, and was pruned.
    content:
      application/json:
        schema:
          type: object
          required: [accepted, execution_id]
          properties: {accepted: {const: true}, execution_id: {type: string}, status: {type: string}, warnings: {type: array}}
  Output:
    description: The execution's output.
    headers:
      X-Arcrun-Execution-Id: {description: "The execution's id, percent-encoded.", schema: {type: string}}
    content:
      application/json: {schema: {}}
  CalledBack:
    description: The result is stored.
    content:
      application/json:
        schema:
          type: object
          required: [success, execution_id]
          properties: {success: {const: true}, execution_id: {type: string}, noop: {const: true, description: It had come before.}}
  Events:
    description: Events named `log`, `progress` and at last `end`, each with JSON as its data.
    content:
      text/event-stream: {}
  File:
    description: The file's bytes, under the media type that it was first stored with.
    content:
      "*/*": {}
  Metrics:
    description: Prometheus's text format.
    content:
      text/plain: {schema: {type: string}}
  JsonRpc:
    description: The protocol's reply.
    content:
      application/json: {}
      text/event-stream: {}
  Document:
    description: This document.
    content:
      application/json: {schema: {type: object}}
  Page:
    description: This document, for a person to read.
    content:
      text/html: {schema: {type: string}}
