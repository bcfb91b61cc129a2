# Each kind of task has a row file of its own. PORT is replaced by the site's.
version: 1
defaults:
  start_url: http://orders.example/login?ref=${ref}
  prompt: Sign in, and save the order ${ref} with the amount ${amount}.
  interface: desktop
  policy: {preset: unattended}
  retry: {times: 2, "on": [error, failed]}
  egress:
    allow: [orders.example]
    resolve: {orders.example: "127.0.0.1:PORT"}
  secrets:
    password: {file: password.txt, url: "http://orders.example/login", field: password}
    token: {file: token.txt}
  model:
    provider: script
    turns:
      - - {action: type, text: "${secrets.password} ${path} ${ref} ${amount} ${habit}"}
        - {action: click, at: [4, 4]}
logins:
  desk:
    start_url: http://orders.example/login
    prompt: Sign in.
    signed_in: {http: {url: "http://orders.example/me", contains: clerk}}
    model: {provider: script, turns: [{action: type, text: "${secrets.password}"}]}
tasks:
  - id: ${ref}
    for_each: create.csv
    writes:
      - name: create
        match: {url: "http://orders.example/create"}
        key: {ref: "${ref}"}
        require: {amount: "${amount}"}
        rejected: {status: 422}
        receipt: &by-api
          http:
            url: http://orders.example/api/orders?ref=${ref}
            headers: {Authorization: "Bearer ${secrets.token}"}
            json: [{ref: "${ref}", amount: "${amount}"}]

  - id: ${ref}
    for_each: create-by-session.csv
    writes:
      - name: create
        match: {url: "http://orders.example/create"}
        key: {ref: "${ref}"}
        require: {amount: "${amount}"}
        rejected: {selector: .errorlist}
        receipt: &by-session
          http:
            url: http://orders.example/orders?ref=${ref}
            session: true
            selector: tbody tr
            text: ${ref}
            contains: ${amount}
            absent: {selector: p, contains: 0 orders}

  - id: ${ref}
    for_each: update.csv
    writes:
      - name: update
        kind: update
        match: {url: "http://orders.example/update"}
        key: {ref: "${ref}"}
        require: {amount: "${amount}"}
        rejected: {status: 422}
        before:
          http:
            url: http://orders.example/api/orders?ref=${ref}
            headers: {Authorization: "Bearer ${secrets.token}"}
            json: [{ref: "${ref}", amount: "${was}"}]
        receipt: *by-api

  - id: ${ref}
    for_each: undeclared-create.csv
    verify: [*by-api]

  - id: ${ref}
    for_each: undeclared-create-by-session.csv
    verify: [*by-session]

  - id: ${ref}
    for_each: undeclared-update.csv
    verify: [*by-api]

  - id: ${ref}
    for_each: create-by-login.csv
    login: desk
    start_url: &desk http://orders.example/desk?ref=${ref}
    model: &signed-in
      provider: script
      turns:
        - - {action: type, text: "- ${path} ${ref} ${amount} ${habit}"}
          - {action: click, at: [4, 4]}
    writes:
      - name: create
        match: {url: "http://orders.example/create"}
        key: {ref: "${ref}"}
        require: {amount: "${amount}"}
        rejected: {selector: .errorlist}
        receipt: *by-session

  - id: ${ref}
    for_each: update-by-login.csv
    login: desk
    start_url: *desk
    model: *signed-in
    writes:
      - name: update
        kind: update
        match: {url: "http://orders.example/update"}
        key: {ref: "${ref}"}
        require: {amount: "${amount}"}
        rejected: {status: 422}
        before:
          http:
            url: http://orders.example/orders?ref=${ref}
            session: true
            selector: tbody tr
            text: ${ref}
            contains: ${was}
            absent: {selector: p, contains: 0 orders}
        receipt: *by-api

  - id: ${ref}
    for_each: undeclared-create-by-login.csv
    login: desk
    start_url: *desk
    model: *signed-in
    verify: [*by-session]
