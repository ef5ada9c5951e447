"""Mutual exclusion on a registered model, on any store, since MLflow has no compare-and-set."""

import contextlib
import random
import threading
import time
import uuid
from collections.abc import Iterator

from mlflow import MlflowClient

from tabtrial.tracking.store import STORE_ERRORS

LOCK_TAG = "tabtrial.lock."
# How often the holder shows that it is alive.
HEARTBEAT_SECONDS = 2
# Two processes that claim at once both step back, and a random pause lets one of them come first next time.
PAUSE_SECONDS = (0.05, 0.5)


@contextlib.contextmanager
def model_lock(client: MlflowClient, name: str, holder: str, abandoned_seconds: float) -> Iterator[None]:
    """A process tags the model, and holds the lock if it then sees no other such tag.

    The holder keeps changing its tag, so one that stays the same for `abandoned_seconds` was left by a dead process.
    `holder` only tells a person who looks at the tag whose it is: two holders may give the same.
    """
    key = LOCK_TAG + uuid.uuid4().hex
    released = threading.Event()

    def claim() -> None:
        client.set_registered_model_tag(name, key, f"{holder} {uuid.uuid4().hex}")

    def other_claims() -> list[tuple[str, str]]:
        tags = client.get_registered_model(name).tags
        return [(other, text) for other, text in tags.items() if other.startswith(LOCK_TAG) and other != key]

    def beat() -> None:
        while not released.wait(HEARTBEAT_SECONDS):
            with contextlib.suppress(*STORE_ERRORS):
                claim()

    first_seen: dict[tuple[str, str], float] = {}
    claim()
    while others := other_claims():
        client.delete_registered_model_tag(name, key)
        for other in others:
            unchanged_since = first_seen.setdefault(other, time.monotonic())
            if time.monotonic() - unchanged_since > abandoned_seconds:
                client.delete_registered_model_tag(name, other[0])
        time.sleep(random.SystemRandom().uniform(*PAUSE_SECONDS))
        claim()
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        released.set()
        heart.join()
        client.delete_registered_model_tag(name, key)
