# Enters a party for each row with one sign-in, whose session the receipts use too.
version: 1
images:
  default: {authorities: [authority.pem]}
defaults:
  policy: {preset: unattended}
  screen: 800x600
  egress:
    allow: [erp.example]
    resolve: {erp.example: "127.0.0.1:8000"}
    reads:
      - url: https://erp.example/rpc/   # the version, and the list of databases
      - url: https://erp.example/erp/rpc/
        fields:
          method: ["*.read", "*.search*", "*.autocomplete*", "*.on_change*", "*.list_*",
                   "*.get", "*.get_*", "*_get", "*.resources"]
logins:
  erp:
    start_url: https://erp.example/#erp
    prompt: Sign in as admin with ${secrets.password}.
    secrets:
      password:
        env: ERP_PASSWORD
        url: https://erp.example/erp/session/login
        field: params.1.password
    signed_in:
      http:
        url: https://erp.example/erp/rpc/
        body: {id: 1, method: model.res.user.read, params: [[1], [login], {}]}
        json: {result: [{login: admin}]}
    model:
      provider: script
      turns:
        - {action: fill, element: {role: textbox, name: User name}, value: admin}
        - {action: click, element: {role: button, name: Login}}
        - {action: fill, element: {name: Password for admin}, value: "${secrets.password}"}
        - {action: click, element: {role: button, name: OK}}
tasks:
  - id: ${name}
    for_each: names.csv
    login: erp
    start_url: https://erp.example/#erp/model/party.party/0   # the form of a new one
    prompt: Save a party named ${name}.
    writes:
      - name: create-party
        match: {url: "https://erp.example/erp/rpc/", fields: {method: model.party.party.create}}
        key: {params.0.0.name: "${name}"}
        rejected: {contains: UserError}
        receipt:
          http:
            url: https://erp.example/erp/rpc/
            session: true
            body:
              id: 1
              method: model.party.party.search_read
              params: [[[name, "=", "${name}"]], 0, null, null, [name], {}]
            json: {result: [{name: "${name}"}]}
    model:
      provider: script
      turns:
        - {action: fill, element: {role: textbox, name: Name}, value: "${name}"}
        - {action: click, element: {role: button, name: Save}}
