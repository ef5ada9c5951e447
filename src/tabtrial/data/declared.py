"""What a source says about its columns, beyond their cells."""

from dataclasses import dataclass, field

from tabtrial.config import CellOptions
from tabtrial.data.sources import Source
from tabtrial.predictor.conventions import Hints


@dataclass
class Declared:
    """Each reader fills in what its format knows. Columns are given by their cleaned names."""

    categories: list[str] = field(default_factory=list)
    # Columns that a workbook shows in percent. Their cells hold fractions.
    percentages: list[str] = field(default_factory=list)
    # The numbers by which a statistics package marks a column's missing values.
    missing_codes: dict[str, list[float]] = field(default_factory=dict)
    # For a column of zeros and ones that is read by its labels: the label of 1.
    events: dict[str, str] = field(default_factory=dict)
    # Columns made from the named levels of a frame's index.
    index: list[str] = field(default_factory=list)
    # The source's own labels, where they are whole numbers or padded text.
    labels: dict[str, str | int] = field(default_factory=dict)
    separator: str = ""
    source: Source = field(default_factory=Source)

    def hints(self, options: CellOptions) -> Hints:
        """What a trained model should know when it reads this source."""
        return Hints(options.decimal, options.date_order, options.missing, self.percentages)
