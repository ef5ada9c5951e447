"""A registered MLflow model that another tool made. Loading one runs its code, as serving it would."""

import contextlib
from collections.abc import Iterator
from typing import Any

import mlflow.pyfunc
import numpy as np
import pandas as pd

from tabtrial.predictor.errors import InputError, redacted
from tabtrial.tracking.failures import is_outage
from tabtrial.tracking.store import Store

MOST_ERROR_CHARACTERS = 200


class ForeignModel:
    """Any model with a Python flavour. Raises InputError if it cannot be loaded here."""

    def __init__(self, store: Store, uri: str) -> None:
        # Some flavours read their files only when they first predict, so a download lives as long as this object.
        self._files = contextlib.ExitStack()
        try:
            self._model = mlflow.pyfunc.load_model(str(self._files.enter_context(store.fetched(uri))))
        except Exception as error:
            if is_outage(error):
                raise
            cause = redacted(error)[:MOST_ERROR_CHARACTERS]
            raise InputError(f"It does not load in this environment ({type(error).__name__}: {cause}).") from None
        self._native: Any = None
        with contextlib.suppress(NotImplementedError):
            self._native = self._model.get_raw_model()
        self._schema = self._model.metadata.get_input_schema()

    @property
    def columns(self) -> list[str] | None:
        """The columns that it reads, from its signature or from the library's own model. None if neither says."""
        if self._schema is not None and self._schema.has_input_names():
            return [str(name) for name in self._schema.input_names()]
        # As scikit-learn, XGBoost and CatBoost call them.
        for attribute in ("feature_names_in_", "feature_names", "feature_names_"):
            if (names := getattr(self._native, attribute, None)) is not None:
                return [str(name) for name in names]
        if hasattr(self._native, "feature_name"):
            return list(self._native.feature_name())
        return None

    @property
    def types(self) -> dict[str, np.dtype]:
        """The type of each column that its signature names."""
        if self._schema is None or not self._schema.has_input_names() or self._schema.is_tensor_spec():
            return {}
        return {str(spec.name): spec.type.to_numpy() for spec in self._schema.inputs if hasattr(spec.type, "to_numpy")}

    def predict(self, rows: pd.DataFrame) -> Any:
        """Its reply; or its probabilities, with the classes as column names, if its flavour keeps them back."""
        failure = ""
        for form in self._forms(rows):
            try:
                return self._reply(form)
            except Exception as error:
                # The message could quote a row.
                failure = failure or type(error).__name__
        raise InputError(f"The model fails on these rows ({failure}). Give it the columns and types of its training.")

    def _forms(self, rows: pd.DataFrame) -> Iterator[pd.DataFrame | np.ndarray]:
        yield rows
        # Boosters take text only as categories, and a model that was fitted on an array may take nothing else.
        yield rows.astype({name: "category" for name, dtype in rows.dtypes.items() if dtype.kind == "O"})
        yield rows.to_numpy()

    def _reply(self, rows: pd.DataFrame | np.ndarray) -> Any:
        native = self._native
        if hasattr(native, "predict_proba") and hasattr(native, "classes_"):
            return pd.DataFrame(native.predict_proba(rows), columns=list(native.classes_))
        return self._model.predict(rows)
