version: 1
defaults:
  prompt: Do it.
  model: {provider: script, turns: [{say: Done.}]}
  evidence: {frames: none}
  egress: {allow: [shop.example], resolve: {shop.example: "SITE"}}
tasks:
  - {id: interrupted, start_url: "http://shop.example/slow"}
  - {id: queued, launch: [xterm]}
