# Files an issue in Roundup for each row. Its labels are not linked to their fields.
version: 1
tasks:
  - id: ${title}
    for_each: issues.csv
    start_url: http://tracker.example/t/issue?@template=item
    prompt: >
      Sign in as clerk with ${secrets.password}. File the issue "${title}" with the priority
      ${priority}, and ${watcher} on its nosy list.
    policy: {preset: unattended}
    egress:
      allow: [tracker.example]
      resolve: {tracker.example: "127.0.0.1:8917"}
    secrets:
      password: {env: TRACKER_PASSWORD, url: "http://tracker.example/t/", field: __login_password}
    writes:
      - name: file-issue
        match: {url: "http://tracker.example/t/issue"}
        key: {title: "${title}"}
        require: {nosy: "${watcher}"}
        rejected: {selector: .error-message}   # a bad form comes back as a 200
        receipt:
          http:
            url: http://tracker.example/t/issue?@columns=id,priority,title&@filter=title&title=${title}
            basic_auth: {user: clerk, password: "${secrets.password}"}
            selector: table.list tr
            fields: {Title: "${title}", Priority: "${priority}"}
            absent: {selector: "table.list:not(:has(td))"}
            capture: {issue: {field: ID}}
    model:
      provider: script
      turns:
        - {action: fill, element: {role: textbox, label: Login}, value: clerk}
        - {action: fill, element: {label: Password}, value: "${secrets.password}"}
        - {action: click, element: {role: button, name: Login}}
        - {action: fill, element: {label: Priority}, value: "${priority}"}
        - {action: fill, element: {label: Title}, value: "${title}"}
        - {action: fill, element: {label: Nosy List}, value: "${watcher}"}
        - {action: click, element: {role: button, name: Submit New Entry}}
