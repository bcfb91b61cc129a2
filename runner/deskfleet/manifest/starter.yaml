# yaml-language-server: $schema=deskfleet.schema.json
#
# This runs as it is, with no API key and no network: for each row, it types a note in a
# throwaway desktop, collects the file and checks it. `deskfleet validate` lists the tasks.
version: 1

defaults:  # any task key; a task's own keys win
  limits: {steps: 30, seconds: 300, usd: 0.50}  # for each task; the first to run out ends it
  policy: {preset: unattended}  # without this line, a person must approve all typing

tasks:
  - id: note-${number}
    # One task for each row. Its columns are the names in ${...}. TSV, JSON and xlsx work too.
    for_each: ROWS
    # The program to open. This one saves each line that is typed into it.
    launch: [xterm, -maximized, -e, sh, -c, "cat > ~/note.txt"]
    prompt: Type "Order ${number} is for ${customer}." in the terminal, and press Enter.
    # A script plays listed turns. To let a model work from the prompt instead, set
    # ANTHROPIC_API_KEY and write: model: {provider: anthropic, name: claude-sonnet-5-6}
    model:
      provider: script
      turns:
        - {action: click, at: [300, 200]}
        - {action: type, text: "Order ${number} is for ${customer}.\n"}
        - say: The note is saved.
    outputs: [note.txt]  # copied out before the desktop is destroyed
    # Only checks make a run `verified`. What the model says proves nothing.
    verify:
      - file: {name: note.txt, contains: "Order ${number} is for ${customer}."}

  # A task on the web, for a model. Set ANTHROPIC_API_KEY, and uncomment the lines below.
  # - id: debian-founder
  #   model: {provider: anthropic, name: claude-sonnet-5-6}  # or openai, with OPENAI_API_KEY
  #   start_url: https://en.wikipedia.org/wiki/Debian
  #   egress:
  #     allow: [en.wikipedia.org, "*.wikimedia.org"]  # every other host is refused
  #   prompt: Who founded Debian?
  #   verify:
  #     - answer: {contains: Murdock}
