"""The front end as one script, as a widget and an offline page both need. `make web` builds it."""

import json
from pathlib import Path

WEB = Path(__file__).with_name("web")


def script() -> str:
    """It defines `main`, which has the exports of main.js, and `STYLE`, which has the CSS."""
    style = "\n".join(file.read_text("utf-8") for file in sorted(WEB.glob("*.css")))
    return f"const STYLE = {json.dumps(style)};\n{WEB.with_name('bundle.js').read_text('utf-8')}"
