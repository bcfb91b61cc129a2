# Enters a sales order with two lines in Tryton for each row. Every call goes to one JSON-RPC
# address, so `reads` and `match` tell calls apart by their method. All others are refused.
version: 1
images:
  default: {authorities: [authority.pem]}
tasks:
  - id: ${reference}
    for_each: orders.csv
    start_url: https://erp.example/#erp/model/sale.sale
    prompt: >
      Sign in as admin with ${secrets.password}. Save a sale to ${customer} with the reference
      ${reference} and two lines: ${quantity_1} ${product_1} at ${price_1}, and
      ${quantity_2} ${product_2} at ${price_2}.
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
      - name: create-order
        match: {url: "https://erp.example/erp/rpc/", fields: {method: model.sale.sale.create}}
        key: {params.0.0.reference: "${reference}"}
        rejected: {contains: UserError}   # it comes as a 200
        receipt:
          http:
            url: https://erp.example/erp/rpc/
            basic_auth: {user: admin, password: "${secrets.password}"}
            body:
              id: 1
              method: model.sale.sale.search_read
              params:
                - [[reference, "=", "${reference}"]]
                - 0
                - null
                - null
                - [reference, party.name, lines.product.name, lines.quantity, lines.unit_price]
                - {}
            json:
              result:
                - reference: ${reference}
                  party.: {name: "${customer}"}
                  lines.:
                    - product.: {name: "${product_1}"}
                      quantity: ${quantity_1}
                      unit_price: ${price_1}
                    - product.: {name: "${product_2}"}
                      quantity: ${quantity_2}
                      unit_price: ${price_2}
            capture: {sale: {json: id}}
    model:
      provider: script
      turns:
        - {action: fill, element: {role: textbox, name: User name}, value: admin}
        - {action: click, element: {role: button, name: Login}}
        - {action: fill, element: {name: Password for admin}, value: "${secrets.password}"}
        - {action: click, element: {role: button, name: OK}}
        - {action: click, element: {role: button, name: New}}
        - {action: fill, element: {role: textbox, name: Reference}, value: "${reference}"}
        - {action: fill, element: {role: textbox, name: Party}, value: "${customer}"}
        - {action: click, element: {role: button, name: New, within: Lines}}
        - {action: fill, element: {role: textbox, name: Product}, value: "${product_1}"}
        - {action: fill, element: {role: textbox, name: Quantity}, value: "${quantity_1}"}
        - {action: fill, element: {role: textbox, name: Unit Price}, value: "${price_1}"}
        - {action: click, element: {role: button, name: Add and New}}
        - {action: fill, element: {role: textbox, name: Product}, value: "${product_2}"}
        - {action: fill, element: {role: textbox, name: Quantity}, value: "${quantity_2}"}
        - {action: fill, element: {role: textbox, name: Unit Price}, value: "${price_2}"}
        - {action: click, element: {role: button, name: Add}}
        - {action: click, element: {role: button, name: Save}}
