# The smallest useful manifest. It needs ANTHROPIC_API_KEY.
# With no `verify`, the run ends `unverified`: there is only the model's word for the answer.
version: 1
tasks:
  - id: debian-release
    model: {provider: anthropic, name: claude-sonnet-5-6}
    start_url: https://en.wikipedia.org/wiki/Debian
    prompt: Find the code name of the current stable release of Debian.
    limits: {steps: 15}
    egress:
      allow: [en.wikipedia.org, "*.wikimedia.org"]
