name: ingest-docs
description: Cut a folder's documents into chunks, write each one's chunks as JSON, and make them searchable.

input_schema:
  type: object
  additionalProperties: false
  properties:
    dir: {type: string, default: ".", description: The folder to read.}
    glob: {type: string, default: "**/*.{md,txt,html,htm,pdf,docx,csv}", description: Which of its files.}
    out: {type: string, default: chunks, description: The folder to write to.}
    max_chars: {type: integer, minimum: 1, default: 1000, description: The most characters in a chunk.}
    force: {type: boolean, default: false, description: Read the unchanged files too.}

flow:
  - input >> ON_SUCCESS >> known
  - known >> ON_SUCCESS >> list
  - list >> FOREACH file IN list.files >> check
  - check >> IF(changed || force) >> read
  - read >> ON_SUCCESS >> chunk
  - chunk >> ON_SUCCESS >> write
  - write >> ON_SUCCESS >> index
  - list >> ON_SUCCESS >> tidy
  - tidy >> FOREACH deleted IN list.gone >> empty
  - empty >> ON_SUCCESS >> drop

config:
  known:
    component: kbdb_sources
  list:
    component: list_files
    dir: "{{input.dir}}"
    glob: "{{input.glob}}"
    known:
      versions: "{{known.versions}}"
      settings: ["{{input.out}}", "{{input.max_chars}}"]
  check:
    component: set
    values: {changed: "{{file.changed}}", force: "{{input.force}}"}
    policy: {concurrency: 16}
  read:
    component: parse_document
    path: "{{file.path}}"
  chunk:
    component: chunk_text
    text: "{{read.text}}"
    max_chars: "{{input.max_chars}}"
  write:
    component: write_file
    path: "{{input.out}}/{{file.relative_path}}.json"
    content: {source: "{{file.source}}", chunks: "{{chunk.chunks}}"}
  index:
    component: kbdb_ingest
    source: "{{file.source}}"
    version: "{{file.version}}"
    chunks: "{{chunk.chunks}}"
  tidy:
    component: set
  empty:
    component: write_file
    path: "{{input.out}}/{{deleted.relative_path}}.json"
    content: {source: "{{deleted.source}}", chunks: []}
  drop:
    component: kbdb_ingest
    source: "{{deleted.source}}"
    chunks: []

output:
  files: "{{list.count}}"
  unchanged: "{{list.unchanged}}"
  deleted: "{{list.gone.length}}"
  passed_over: "{{list.passed_over}}"
  out: "{{input.out}}"
