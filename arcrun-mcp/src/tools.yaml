# Every tool, without its prefix. The schemas keep to what every client takes: no references, formats or unions.
- name: get_onboarding
  effect: read
  description: Start here. What arcrun is, how a workflow is written, a first one, and the common errors.
- name: list_components
  effect: read
  description: List everything that a node can run, with one line on each.
  parameters:
    cursor: &cursor {type: string, description: The `next_cursor` of the reply before.}
- name: search_components
  effect: read
  description: Find the components for a need, best first, with their parameters.
  required: [query]
  parameters:
    query: {type: string, description: "What the step must do, in plain English or Chinese."}
- name: get_component_contract
  effect: read
  description: A component's parameters, output, examples and tests.
  required: [id]
  parameters:
    id: {type: string, description: "The component, such as `http_request`."}
- name: list_recipes
  effect: read
  description: List the components that call a service's API, such as Slack or Gmail, and the services to sign in to.
  parameters:
    cursor: *cursor
- name: search_examples
  effect: read
  description: Find whole, tested workflows to start from, best first.
  required: [use_case]
  parameters:
    use_case: {type: string, description: "The job, in plain English or Chinese, or an example's slug."}

- name: list_workflows
  effect: read
  description: List the stored workflows.
  parameters:
    schedules: {type: boolean, description: "List their schedules instead, with the next tick and the last result."}
    cursor: *cursor
- name: get_workflow
  effect: read
  description: A stored workflow's text as it was pushed, and its webhook's path.
  required: [name]
  parameters:
    name: &name {type: string, description: The name of a stored workflow.}
    version: {type: integer, minimum: 1, description: An earlier version. By default the latest.}
    history: {type: boolean, description: List its versions instead.}
    cursor: *cursor
- name: validate_yaml
  effect: read
  description: Check a workflow, and get every problem with its line and its fix.
  required: [yaml]
  parameters:
    yaml: &yaml {type: string, description: "The whole workflow, as YAML text."}
    unattended: {type: boolean, description: Also refuse any node that could ask a question.}
- name: preview_workflow
  effect: fetch
  description: A dry run. Steps with no outside effect run; the others are listed with the parameters that they would get.
  parameters:
    yaml: &yaml_or_name {type: string, description: "The whole workflow, as YAML text. Give this or `name`."}
    name: *name
    input: &input {type: object, description: "The workflow's input, which templates read as `{{input.key}}`."}
    headers: &headers {type: object, description: "Stands in for a webhook's headers, which templates read as `{{execution.headers.name}}`."}
    query: &query {type: object, description: "Stands in for the query of a webhook's URL, which templates read as `{{execution.query.name}}`."}
    read: {type: boolean, description: "Really run the steps that only read, such as GETs, so that the writes show their real values."}
- name: test_workflow
  effect: read
  description: Run a workflow's tests, with mocked steps, scripted answers and virtual time. Nothing is sent.
  required: [tests]
  parameters:
    yaml: *yaml_or_name
    name: *name
    tests:
      type: string
      description: >-
        YAML such as `tests: [{name: N, input: {}, headers: {}, mocks: {NODE: {data: {}}}, answers: {NODE: {data: 1}},
        expect: {status: succeeded, output: {}, steps: {NODE: {input: {}}}}}]`. Each step with an outside effect needs a
        mock, which is `{data: …}`, `{error: TEXT}`, `{output: WHOLE_OUTPUT}`, or a list of those for one call after another.
- name: diff_workflow
  effect: read
  description: Which nodes, edges and parameters a push of this text would change.
  required: [yaml]
  parameters:
    yaml: *yaml
- name: push_workflow
  effect: destructive
  description: Check a workflow and store it under its `name`, to run it by name, as a child, by webhook or on its `cron`.
  parameters:
    yaml: *yaml
    name: {type: string, description: "With `rollback_to`, in place of `yaml`: the stored workflow."}
    rollback_to: {type: integer, minimum: 1, description: Push the text of this earlier version again.}
    confirm: {type: boolean, description: "Replace a different stored version. Without it, that is only described."}
- name: pause_schedule
  effect: write
  description: Keep a stored workflow's `cron` from firing, or let it fire again. The ticks of a paused time are not caught up.
  required: [name]
  parameters:
    name: *name
    resume: {type: boolean, description: Let it fire again.}
- name: delete_workflow
  effect: destructive
  description: Remove every version of a stored workflow. Its executions stay.
  required: [name]
  parameters:
    name: *name
    confirm: {type: boolean, description: "Really remove it. Without it, that is only described."}

- name: run_workflow
  effect: act
  description: Run a workflow until it ends or pauses. Each finished step is saved. Past `wait_ms` it keeps running in the server.
  parameters:
    name: *name
    yaml: {type: string, description: "A workflow's text, to run once without storing it. Give this or `name`."}
    input: *input
    headers: *headers
    query: *query
    labels: {type: object, description: "Texts to find the execution by, such as {\"order\": \"1234\"}."}
    execution_id: {type: string, description: "Chooses the id. Set `once` too, or a finished execution of that id runs again in full."}
    once: {type: boolean, description: "Starts, resumes or reports the execution of that id, so that the call is safe to repeat."}
    idempotency_key: {type: string, description: "Gives the execution that this key already started, so that a repeated call does not start another."}
    wait_ms: &wait {type: integer, minimum: 0, description: How long to wait for the result. By default 25000.}
- name: get_execution_progress
  effect: read
  description: How far an execution has come, and once it has ended or paused, its output, failures and pauses.
  required: [execution_id]
  parameters:
    execution_id: &id {type: string, description: The execution.}
    wait_ms: {type: integer, minimum: 0, description: Wait up to this long for it to end or pause. By default 0.}
    details: {type: boolean, description: "Also give its input, labels, version and times, and who started it."}
- name: get_execution_trace
  effect: read
  description: Each step of an execution with its input, output and error. Large values are previews unless `path` is given.
  required: [execution_id]
  parameters:
    execution_id: *id
    path: {type: string, description: "One step whole, such as `post[3]`, or `call/ask` in a child. `$` gives the execution's own input, output, failures and pauses whole."}
    history: {type: boolean, description: "Give every attempt, from the first start on and through every retry."}
    cursor: *cursor
- name: list_recent_executions
  effect: read
  description: List executions, newest first.
  parameters:
    name: {type: string, description: Only those of this workflow.}
    status: {type: string, enum: [running, paused, succeeded, failed, cancelled], description: Only those with this status.}
    labels: {type: object, description: Only those with these labels.}
    since: {type: string, description: "Only those that started since then, such as `24h` or `2026-03-01T09:00:00Z`."}
    until: {type: string, description: Only those that started before then.}
    failed_items: {type: boolean, description: Only those with failed loop items.}
    limit: &limit {type: integer, minimum: 1, description: The most to give. By default 20.}
    cursor: *cursor
- name: list_paused_executions
  effect: read
  description: List the executions that wait for an answer, each with its open pauses.
  parameters:
    execution_id: {type: string, description: List all the pauses of this one instead.}
    cursor: *cursor
- name: resume_execution
  effect: act
  description: Answer a pause with `data`, `fail` or `rerun`, and resume. With none of them, resume after a crash or a breakpoint.
  required: [execution_id]
  parameters:
    execution_id: *id
    pause_id: {type: string, description: The pause to answer. Needed when several are open.}
    data: {description: "The answer, as any JSON value that fits the pause's `schema`."}
    fail: {type: string, description: Fail the paused step with this error.}
    rerun: {type: boolean, description: Run a step that is `in_doubt` again.}
    wait_ms: *wait
- name: retry_execution
  effect: act
  description: Run only what failed in a finished execution, or with `yaml` also what changed. All other results are kept.
  parameters:
    execution_id: *id
    all: &all {type: object, description: "In place of `execution_id`: every one that fits these arguments of arcrun_list_recent_executions."}
    confirm: &confirm_all {type: boolean, description: "Really do it to `all`. Without it, they are only counted."}
    latest: {type: boolean, description: Retry with the latest pushed version of the workflow.}
    yaml: {type: string, description: The fixed workflow. It is used for this execution and is not pushed.}
    dry_run: {type: boolean, description: Only list what would be reused and what would run.}
    wait_ms: *wait
- name: cancel_execution
  effect: destructive
  description: Stop an execution and its children, close their pauses, and run the undos of their steps.
  parameters:
    execution_id: *id
    all: *all
    confirm: *confirm_all
- name: send_event
  effect: act
  description: Send an event to every execution that waits for its name with `wait_event`, now or later.
  required: [name]
  parameters:
    name: {type: string, description: "The event's name, as a pause's `event` shows it."}
    data: {description: "Any JSON value. Text that is a JSON object or list counts as that value."}
    id: {type: string, description: Makes it safe to repeat. A second event of this name and id is dropped.}
- name: list_limits
  effect: read
  description: List the limits in use, with the executions that hold each and how many wait.
  parameters:
    cursor: *cursor
- name: put_file
  effect: write
  description: Store a file, and get the file value for an input or an answer. Read any file as the resource `arcrun://files/SHA256`.
  required: [media_type]
  parameters:
    media_type: {type: string, description: "Such as `text/csv`."}
    name: {type: string, description: What the file is called.}
    text: {type: string, description: Its content. Give this or `base64`.}
    base64: {type: string, description: "Its bytes, in base64."}

- name: publish_component
  effect: write
  description: Add a WASM module as a component, once it passes its contract's tests. See the skill `add_new_wasm_component`.
  required: [contract]
  parameters:
    contract: {type: string, description: "YAML with `canonical_id`, `input_schema`, `output_schema` and `gherkin_tests`."}
    wasm_path: {type: string, description: "The module's file, in a folder that the operator allows. Give this or `wasm_base64`."}
    wasm_base64: {type: string, description: "The module, in base64."}
- name: create_recipe
  effect: write
  description: Make one HTTP call into a component.
  required: [recipe]
  parameters:
    recipe:
      type: string
      description: >-
        YAML such as `{canonical_id: shop_order, description: Get an order., method: GET,
        endpoint: "https://api.example.com/orders/{{id}}", auth_service: shop}`, with optional `headers`, `body_template`,
        `input_schema` and `response_map: {text_path}`. Its templates read the node's parameters.
- name: create_auth_recipe
  effect: write
  description: Say how a service is signed in to, for recipes to name as `auth_service`. A person sets the secrets.
  required: [recipe]
  parameters:
    recipe:
      type: string
      description: >-
        YAML such as `{service: shop, primitive: static_key, base_url: "https://api.example.com",
        required_secrets: [{key: shop_token, label: API token}], inject: {header: {Authorization: "Bearer {{secret.shop_token}}"}}}`.
- name: remove_component
  effect: destructive
  description: Remove a module or a recipe that an agent published. Executions that have started keep it.
  required: [id]
  parameters:
    id: {type: string, description: The component.}
    confirm: {type: boolean, description: "Really remove it. Without it, that is only described."}
- name: list_credentials
  effect: read
  description: The names of the credentials, and the hosts that each may go to. Values are never shown; only a person sets them.
  parameters:
    cursor: *cursor
- name: delete_credential
  effect: destructive
  description: Remove a stored credential. Only a person can set it again.
  required: [name]
  parameters:
    name: {type: string, description: The credential.}
    confirm: {type: boolean, description: "Really remove it. Without it, that is only described."}

- name: list_skills
  effect: read
  description: List the playbooks, each with when to use it.
  parameters:
    cursor: *cursor
- name: get_skill
  effect: read
  description: Read a playbook. The skill `language` is the whole reference of the workflow language.
  required: [slug]
  parameters:
    slug: {type: string, description: The skill.}
- name: publish_skill
  effect: write
  description: Store a playbook for later agents. It is marked as unapproved until a person has read it.
  required: [slug, content, when_to_use]
  parameters:
    slug: {type: string, description: "Its name: letters, digits, `_` and `-`."}
    content: {type: string, description: "The playbook, in Markdown."}
    when_to_use: {type: string, description: When an agent should read it.}
    example_use_case: {type: string, description: A task that it would help with.}
    tags: {type: array, items: {type: string}, description: Words to find it by.}
- name: report_feedback
  effect: write
  description: Say what was unclear, missing or wrong, or what worked. It stays in this user's store, for their review.
  required: [issue_type, description]
  parameters:
    issue_type:
      type: string
      enum: [doc_unclear, tool_missing, error_unhelpful, unexpected_behavior, feature_request, success_story]
      description: What it is about.
    description: {type: string, description: "What you tried, expected and got."}
    workflow_name: {type: string, description: The workflow that it happened with.}
    skill: {type: string, description: The skill that you followed. A `success_story` adds to its `success_count`.}
    blocked: {type: boolean, description: Whether it stopped your task.}
    retry_count: {type: integer, minimum: 0, maximum: 1000000, description: How many tries it took.}
    suggested_fix: {type: string, description: What would have helped.}
- name: my_telemetry
  effect: read
  description: Your recent pushes, runs, validation errors and tool calls, newest first.
  parameters:
    limit: *limit
    cursor: *cursor
- name: kbdb_search
  effect: read
  description: Search the blocks that workflows have stored, best first.
  required: [query]
  parameters:
    query: {type: string, description: "What to look for, in plain language."}
    type: {type: string, description: "Only blocks of this type, such as `chunk` or `agent-feedback`."}
    limit: {type: integer, minimum: 1, maximum: 100, description: The most to give. By default 5.}
- name: kbdb_get_block
  effect: read
  description: Read one block whole.
  required: [id]
  parameters:
    id: {type: string, description: The block.}
    cursor: *cursor
