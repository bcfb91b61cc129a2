version: 1
defaults:
  model: {provider: anthropic, name: claude-sonnet-5-6}
  policy: {preset: unattended}
  screen: 1024x640
  egress:
    allow: [depot.example]
    resolve: {depot.example: "127.0.0.1:8000"}
  secrets:
    password: {env: DEPOT_PASSWORD, url: "http://depot.example/admin/login/", field: password}
tasks:
  - id: ${reference}
    for_each: shipments.csv
    start_url: http://depot.example/admin/depot/shipment/add/
    prompt: |
      Sign in and add this shipment. If the form objects to a value's format, correct it.
      user: clerk
      password: ${secrets.password}
      reference: ${reference}
      customer: ${customer}
      due: ${due}
    writes:
      - name: add-shipment
        match: {url: "http://depot.example/admin/depot/shipment/add/"}
        key: {reference: "${reference}"}
        require: {customer: "${customer}"}
        rejected: {selector: .errorlist}
        receipt:
          http:
            url: http://depot.example/admin/depot/shipment/?reference=${reference}
            session: true
            selector: "#result_list .field-reference"
            text: ${reference}
            absent: {selector: "#changelist .paginator", contains: 0 shipments}
    verify:
      - http:
          url: http://depot.example/admin/depot/shipment/?reference=${reference}
          session: true
          selector: "#result_list .field-customer"
          text: ${customer}
