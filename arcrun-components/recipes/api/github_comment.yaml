canonical_id: github_comment
description: Comment on a GitHub issue or pull request.
tags: [github, issue, comment, 留言, reply, 评论, 評論]
auth_service: github
endpoint: "/repos/{{repo}}/issues/{{issue}}/comments"
body_template: {body: "{{body}}"}
input_schema:
  type: object
  additionalProperties: false
  required: [repo, issue, body]
  properties:
    repo: {description: "The repository, as `owner/name`."}
    issue: {description: "The number of the issue or pull request."}
    body: {x-type: string, description: "The comment, in Markdown."}
examples:
  - parameters: {repo: acme/shop, issue: 7, body: Thanks.}
    data: {body: Thanks.}
