# One task for each row of shipments.csv, in an intranet application.
# Put your own application's addresses in place of erp.example.
version: 1

defaults:
  model: {provider: anthropic, name: claude-sonnet-5-6}
  limits: {steps: 40, seconds: 600}
  egress:
    allow: [erp.example]
    private: [10.20.0.0/16]  # the range that erp.example resolves to
  policy:
    preset: unattended
    rules:
      - {action: key, keys: [ctrl+p], then: deny}
      - {action: click, element: "(?i)delete|cancel order", then: deny}

tasks:
  - id: ship-${reference}
    for_each: shipments.csv
    start_url: https://erp.example/shipments/new
    prompt: >-
      Enter shipment ${reference} for ${customer}, to be delivered on ${delivery date}.
      Save it once, and stop if the form shows an error.
    verify:
      - http:
          url: https://erp.example/api/shipments/${reference}
          json:
            customer: ${customer}
            delivery: ${delivery date}
            cancelled: false
