# Changes the description of each row's order. Tryton's request names the order only by its record
# number, so `before` makes sure that this number is the order that the row means.
version: 1
images:
  default: {authorities: [authority.pem]}
tasks:
  - id: ${reference}
    for_each: descriptions.csv
    start_url: https://erp.example/#erp/model/sale.sale/${record}
    prompt: Sign in as admin with ${secrets.password}. Save "${description}" as the description.
    policy: {preset: unattended}
    egress:
      allow: [erp.example]
      resolve: {erp.example: "127.0.0.1:8000"}
      reads:
        - url: https://erp.example/rpc/                # the version, and the list of databases
        - url: https://erp.example/erp/session/login   # its first post has only the user's name
        - url: https://erp.example/erp/rpc/
          fields:
            method: ["*.read", "*.search*", "*.autocomplete", "*.on_change*", "*.list_*",
                     "*.get", "*.get_*", "*_get", "*.resources"]
        - url: https://erp.example/erp/rpc/            # part of signing in
          fields: {method: model.res.user.device.renew}
    secrets:
      password:
        env: ERP_PASSWORD
        url: https://erp.example/erp/session/login
        field: params.1.password
    writes:
      - name: describe-order
        kind: update
        match: {url: "https://erp.example/erp/rpc/", fields: {method: model.sale.sale.write}}
        key: {params.0.0: "${record}"}
        require: {params.1.description: "${description}"}
        rejected: {contains: UserError}
        before:
          http:
            <<: &read
              url: https://erp.example/erp/rpc/
              basic_auth: {user: admin, password: "${secrets.password}"}
              body:
                id: 1
                method: model.sale.sale.read
                params: [[{$number: "${record}"}], [reference, state, description], {}]
            json: {result: [{reference: "${reference}", state: draft}]}
        receipt:
          http:
            <<: *read
            json: {result: [{reference: "${reference}", description: "${description}"}]}
    model:
      provider: script
      turns:
        - {action: fill, element: {role: textbox, name: User name}, value: admin}
        - {action: click, element: {role: button, name: Login}}
        - {action: fill, element: {name: Password for admin}, value: "${secrets.password}"}
        - {action: click, element: {role: button, name: OK}}
        - {action: fill, element: {role: textbox, name: Description}, value: "${description}"}
        - {action: click, element: {role: button, name: Save}}
