# LibreOffice Calc, from an image of its own, edits a workbook. The saved file is then checked.
# It needs no API key. The first run builds the image:
#
#   deskfleet run config/examples/calc.yaml --backend container
version: 1
images:
  office:
    packages: [libreoffice-calc, libreoffice-gtk3]  # the script needs GTK's controls
tasks:
  - id: total-the-order
    image: office
    inputs:
      order.xlsx: calc/order.xlsx
    launch: [localc, --nologo, /home/desk/Documents/order.xlsx]
    prompt: >-
      In the open workbook, change the quantity of packing tape to 48. Head column D "Amount",
      and fill it with quantity times unit price. In row 6, write "Total" in column A and the sum
      of the amounts in column D. Save the file under the same name, in Excel's format.
    policy: {preset: unattended}
    outputs: [Documents/order.xlsx]
    verify:
      - command: [python3, calc/check_order.py]
    # To hand the task to a model, set ANTHROPIC_API_KEY and replace all that follows with:
    #   model: {provider: anthropic, name: claude-sonnet-5-6}
    model:
      provider: script
      turns:
        - - {action: key, keys: ctrl+shift+F5}  # the Name Box, which goes to a cell
          - {action: type, text: "B3\n48\n"}
        - - {action: key, keys: ctrl+shift+F5}
          - {action: type, text: "D1\nAmount\n=B2*C2\n=B3*C3\n=B4*C4\n=B5*C5\n=SUM(D2:D5)\n"}
        - - {action: key, keys: ctrl+shift+F5}
          - {action: type, text: "A6\nTotal\n"}
        - {action: key, keys: ctrl+s}
        - {action: click, at: [827, 506]}  # "Use Excel 2007 Format"
        - say: The order is totalled and saved.
