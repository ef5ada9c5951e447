"""The name and number under which a model was registered. They are written beside it once the registry gave them."""

import json
from pathlib import Path

REGISTRATION_FILE = "registration.json"
# The MLflow parameter by which a client asks for them.
WITH_VERSION = "with_version"


def read_registration(folder: Path) -> tuple[str | None, int | None]:
    """The name and the version of the model in `folder`. Formats 1 and 2 hold neither."""
    try:
        found = json.loads((folder / REGISTRATION_FILE).read_bytes())
    except (OSError, ValueError):
        return None, None
    return found["name"], found["version"]
