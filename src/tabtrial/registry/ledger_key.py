"""The key to the ledgers. It never enters the MLflow store, whose readers must learn nothing about any subject."""

import hashlib
import os
import secrets
from pathlib import Path

import filelock

from tabtrial.predictor.errors import InputError

KEY_VARIABLE = "TABTRIAL_LEDGER_KEY"
KEY_FILE = ".tabtrial/ledger.key"
KEY_BYTES = 32
# A shorter secret could be guessed by whoever holds a ledger.
FEWEST_CHARACTERS = 32


def known_keys(project: Path) -> list[bytes]:
    """The team's key, if one is set, and then the project folder's own, if it has one."""
    found = []
    if shared := os.environ.get(KEY_VARIABLE):
        found.append(_key(shared, KEY_VARIABLE))
    if (path := project / KEY_FILE).exists():
        found.append(_key(path.read_text(encoding="utf-8", errors="replace"), str(path)))
    return found


def sealing_key(project: Path) -> bytes:
    """The key for a new ledger. If there is none, one is made in the project's private folder, which must exist."""
    path = project / KEY_FILE
    with filelock.FileLock(path.with_suffix(".lock")):
        if not known_keys(project):
            # Written under another name first, so that no kill leaves half a key.
            draft = path.with_suffix(".draft")
            draft.touch(mode=0o600)
            draft.write_text(secrets.token_hex(KEY_BYTES) + "\n")
            draft.replace(path)
    return known_keys(project)[0]


def _key(secret: str, source: str) -> bytes:
    if len(secret.strip()) < FEWEST_CHARACTERS:
        raise InputError(
            f"{source} must hold a random secret of at least {FEWEST_CHARACTERS} characters, such as the content of "
            f"a teammate's {KEY_FILE}, or the output of `openssl rand -hex 32`."
        )
    return hashlib.sha256(secret.strip().encode()).digest()
