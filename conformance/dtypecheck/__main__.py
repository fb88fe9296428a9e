import sys
from pathlib import Path

if __name__ == "__main__":
    # `python -m` puts the current folder first, where a project's own onnx/ would hide the installed one.
    if not sys.flags.safe_path and Path(sys.path[0]) == Path.cwd() != Path(__file__).parents[1]:
        del sys.path[0]

    from .cli import main

    raise SystemExit(main())
