# A desktop program instead of a web page, driven by a script. It needs no API key or network.
version: 1
tasks:
  - id: terminal
    launch: [xterm, -maximized, -fa, Monospace, -fs, "14"]
    prompt: Show which system the sandbox runs.
    policy: {preset: unattended}
    model:
      provider: script
      turns:
        - {action: click, at: [300, 200]}
        - {action: type, text: "cat /etc/os-release\n"}
        - say: The last frame shows the release.
