"""A version's ledger: digests of its rows and its honest predictions for them. It is stored only encrypted."""

import dataclasses
import io
import json
import os
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tabtrial.data.digests import Digests
from tabtrial.metrics.scorer import Scorer
from tabtrial.tasks.base import Task
from tabtrial.tasks.outcomes import Outcomes

# What an identifying column is: the --group, of subjects or of places such as hospitals; the --id; or one that was
# found to name a record or a subject, or to count the rows.
KeyRole = Literal["group", "place", "id", "record", "subject", "row number"]

HEADER = b"tabtrial ledger 1\n"
NONCE_BYTES = 12


@dataclass(frozen=True)
class Ledger:
    """All that lets a version know its rows again. Every array runs over the rows of its table."""

    digests: Digests
    key_roles: dict[str, KeyRole]
    # Those of the digested columns that the model reads.
    features: list[str]
    # Marks the rows that the registered model learned from.
    learned: np.ndarray
    # The fields of the table's `Outcomes`.
    outcomes: dict[str, np.ndarray]
    # The rows that were predicted by a model that never saw them, and for these alone, its outputs and decisions.
    scored: np.ndarray
    outputs: np.ndarray
    decisions: np.ndarray

    @property
    def units(self) -> np.ndarray:
        """Equal for copies, and for the rows of a group."""
        return self.outcomes["units"]

    def places_of(self, rows: np.ndarray) -> np.ndarray:
        """Where each row's honest prediction is among the `outputs`. It is -1 if there is none, and for the row -1."""
        places = np.full(self.digests.n_rows + 1, -1)
        places[self.scored] = np.arange(len(self.scored))
        return np.asarray(places[rows])

    def scorer(self, task: Task) -> Scorer:
        """The honest predictions beside the outcomes that their rows had then."""
        return Scorer(Outcomes(task, **self.outcomes)[self.scored], self.outputs, self.decisions)

    def sealed(self, key: bytes, owner: str) -> bytes:
        """The ledger under AES-GCM. It opens only for the same `owner`, so that it cannot pass for another's."""
        digests = self.digests
        index = {
            "values": list(digests.values),
            "key_roles": {name: self.key_roles[name] for name in digests.keys},
            "features": self.features,
            # Of one width, since the size would otherwise depend on the cells.
            "digits": {name: f"{digits:.2f}" for name, digits in digests.digits.items()},
            "outcomes": list(self.outcomes),
        }
        arrays = [
            np.array(json.dumps(index)),
            *digests.values.values(),
            *digests.keys.values(),
            *self.outcomes.values(),
            *(self.learned, self.scored, self.outputs, self.decisions),
        ]
        # Not compressed, since the size would then depend on the cells.
        plain = io.BytesIO()
        for array in arrays:
            np.save(plain, array, allow_pickle=False)
        nonce = os.urandom(NONCE_BYTES)
        return HEADER + nonce + AESGCM(key).encrypt(nonce, plain.getbuffer(), HEADER + owner.encode())

    @classmethod
    def opened(cls, sealed: bytes, key: bytes, owner: str) -> Self | None:
        """None if the key or the owner is another, or any byte has changed."""
        body = memoryview(sealed)[len(HEADER) :]
        try:
            plain = io.BytesIO(AESGCM(key).decrypt(body[:NONCE_BYTES], body[NONCE_BYTES:], HEADER + owner.encode()))
        except (InvalidTag, ValueError):
            return None
        index = json.loads(np.load(plain).item())
        values = {name: np.load(plain) for name in index["values"]}
        keys = {name: np.load(plain) for name in index["key_roles"]}
        outcomes = {name: np.load(plain) for name in index["outcomes"]}
        learned, scored, outputs, decisions = (np.load(plain) for _ in range(4))
        digits = {name: float(text) for name, text in index["digits"].items()}
        digests = Digests(len(learned), values, keys, digits)
        return cls(digests, index["key_roles"], index["features"], learned, outcomes, scored, outputs, decisions)


def outcome_arrays(outcomes: Outcomes) -> dict[str, Any]:
    """The arrays that make up some outcomes, by the names of their fields."""
    fields = {field.name: getattr(outcomes, field.name) for field in dataclasses.fields(outcomes)}
    return {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
