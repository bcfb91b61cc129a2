version: 1
defaults:
  prompt: Enter the order.
  model:
    provider: script
    turns: [{action: click, element: {role: button, name: Post}}, {say: Done.}]
  policy: {preset: unattended}
  evidence: {frames: none}
  egress: {allow: [shop.example], resolve: {shop.example: "SITE"}}
tasks:
  - id: ${ref}
    for_each: [{ref: url-confirmed}, {ref: url-unknown}, {ref: url-freed}]
    start_url: http://shop.example/new?ref=${ref}
    writes:
      - name: order
        match: {url: "http://shop.example/orders"}
        key: {ref: "${ref}"}
        rejected: {status: 422}
        receipt: {http: {url: "http://shop.example/orders/${ref}", json: {ref: "${ref}"}}}
  - id: ${ref}
    for_each: [{ref: element-confirmed}, {ref: element-unknown}, {ref: element-freed}]
    start_url: http://shop.example/new?ref=${ref}
    writes:
      - name: press
        match: {element: "^Post$"}
        key: {ref: "${ref}"}
        receipt: {http: {url: "http://shop.example/orders/${ref}", json: {ref: "${ref}"}}}
