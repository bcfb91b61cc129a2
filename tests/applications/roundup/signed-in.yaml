# Files an issue for each row with one sign-in, whose session the receipts use too.
version: 1
defaults:
  policy: {preset: unattended}
  screen: 800x600
  egress:
    allow: [tracker.example]
    resolve: {tracker.example: "127.0.0.1:8917"}
logins:
  tracker:
    start_url: http://tracker.example/t/
    prompt: Sign in as clerk with ${secrets.password}.
    secrets:
      password: {env: TRACKER_PASSWORD, url: "http://tracker.example/t/", field: __login_password}
    signed_in: {http: {url: "http://tracker.example/t/", contains: "Hello, clerk"}}
    model:
      provider: script
      turns:
        - {action: fill, element: {role: textbox, label: Login}, value: clerk}
        - {action: fill, element: {label: Password}, value: "${secrets.password}"}
        - {action: click, element: {role: button, name: Login}}
tasks:
  - id: ${name}
    for_each: names.csv
    login: tracker
    start_url: http://tracker.example/t/issue?@template=item&priority=3
    prompt: File the issue "${name}".
    writes:
      - name: file-issue
        match: {url: "http://tracker.example/t/issue"}
        key: {title: "${name}"}
        rejected: {selector: .error-message}
        receipt:
          http:
            url: http://tracker.example/t/issue?@columns=priority,title&@filter=title&title=${name}
            session: true
            selector: table.list tr
            fields: {Title: "${name}", Priority: bug}
            absent: {selector: "table.list:not(:has(td))"}
    model:
      provider: script
      turns:
        - {action: fill, element: {label: Title}, value: "${name}"}
        - {action: click, element: {role: button, name: Submit New Entry}}
