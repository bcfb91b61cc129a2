# An `unsafe` entry that covers the write's own address. One run's evidence expires at once.
version: 1
tasks:
  - id: ${ref}
    for_each: [{ref: unsafe-unknown, days: 36500}, {ref: expired-unknown, days: 0}]
    prompt: Enter the order.
    start_url: http://shop.example/new?ref=${ref}
    model:
      provider: script
      turns: [{action: click, element: {role: button, name: Post}}, {say: Done.}]
    policy: {preset: unattended}
    evidence: {frames: none, days: "${days}"}
    egress:
      allow: [shop.example]
      resolve: {shop.example: "SITE"}
      unsafe: [{method: POST, url: "http://shop.example/*"}]
    writes:
      - name: order
        match: {url: "http://shop.example/orders"}
        key: {ref: "${ref}"}
