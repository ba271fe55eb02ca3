tests:
  - name: each changed file's chunks are written under its own path
    input: {dir: notes, max_chars: 20}
    mocks:
      known: {data: {versions: {/notes/old.md: v1}}}
      list:
        data:
          count: 2
          unchanged: 1
          gone: []
          passed_over: [photo.png]
          files:
            - {path: notes/trips/tainan.md, relative_path: trips/tainan.md, source: /notes/trips/tainan.md, version: v2, changed: true}
            - {path: notes/old.md, relative_path: old.md, source: /notes/old.md, version: v1, changed: false}
      read[0]: {data: {text: "# Food\nBeef soup.\n\n# Sights\nThe fort."}}
      write: {data: {}}
      index: {data: {}}
    expect:
      output: {files: 2, unchanged: 1, deleted: 0, passed_over: [photo.png], out: chunks}
      steps:
        write[0]:
          input:
            path: chunks/trips/tainan.md.json
            content:
              source: /notes/trips/tainan.md
              chunks: [{text: "# Food\nBeef soup."}, {text: "# Sights\nThe fort."}]
        index[0]:
          input: {source: /notes/trips/tainan.md, version: v2, chunks: [{index: 0}, {index: 1}]}

  - name: a file that cannot be read is listed, and the others are written
    mocks:
      known: {data: {versions: {}}}
      list:
        data:
          count: 2
          gone: []
          files:
            - {path: a.md, relative_path: a.md, source: /a.md, changed: true}
            - {path: b.md, relative_path: b.md, source: /b.md, changed: true}
      read[0]: {error: not UTF-8 text}
      read: {data: {text: Hello.}}
      write: {data: {}}
      index: {data: {}}
    expect:
      failures: ["read[0]"]
      steps:
        write[1]: {status: succeeded}

  - name: a deleted file loses its chunks and its blocks
    mocks:
      known: {data: {versions: {/a.md: v1}}}
      list: {data: {count: 0, files: [], gone: [{source: /a.md, relative_path: a.md}]}}
      empty: {data: {}}
      drop: {data: {}}
    expect:
      output: {deleted: 1}
      steps:
        empty[0]: {input: {path: chunks/a.md.json, content: {chunks: []}}}
        drop[0]: {input: {source: /a.md, chunks: []}}
