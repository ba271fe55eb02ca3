tests:
  - name: what the program prints is uploaded
    input: &job {source: "https://example.com/site.tar", target: "https://example.com/site.tar.gz"}
    mocks:
      download: &downloaded
        data:
          body: {$file: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa, size: 900, media_type: application/x-tar}
      pack:
        data:
          code: 0
          stdout: {$file: bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb, size: 200, media_type: application/octet-stream}
      upload: {data: {status: 201}}
    expect:
      output: {downloaded: 900, uploaded: 200}
      steps:
        pack: {input: {stdin: {size: 900}}}
        upload: {input: {method: PUT, body: {size: 200}}}

  - name: nothing is uploaded if the program fails
    input: *job
    mocks:
      download: *downloaded
      pack: {error: "`gzip` exited with the code 1"}
    expect:
      status: failed
      steps:
        upload: {status: blocked}
