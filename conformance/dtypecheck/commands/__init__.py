"""Each command has a module here. One that defines `command` is found by name; there is no list to edit.

`--help` imports all of them, so each keeps its heavy imports (numpy, onnx, rich) inside its functions.
"""
