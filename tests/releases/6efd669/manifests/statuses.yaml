version: 1
defaults:
  prompt: Do it.
  launch: [xterm]
  model: {provider: script, turns: [{say: Done.}]}
  policy: {preset: unattended}
  evidence: {frames: none}
  egress: {allow: [shop.example], resolve: {shop.example: "SITE"}}
tasks:
  - id: retried
    retry: {times: 1, on: failed}
    verify: [{http: {url: "http://shop.example/orders/none"}}]
  - id: trial
    repeat: 2
  - id: limited
    limits: {steps: 1}
    model: {provider: script, turns: [[{action: screenshot}, {action: screenshot}]]}
  - id: broken
    launch: [no-such-program]
  - id: approved
    policy: {rules: [{action: type, then: ask}], approval_seconds: 200}
    model: {provider: script, turns: [{action: type, text: "# Plzeň"}, {say: "Typed: Plzeň"}]}
  - id: killed
    model: {provider: script, turns: [{action: wait, seconds: 200}]}
