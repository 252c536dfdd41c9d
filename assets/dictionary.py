"""`python -m assets.dictionary` prints the data dictionary of every asset."""

from arterial.lake.lineage import Lineage
from arterial.tables.accounts import HELD_BACK
from arterial.tables.dictionary import data_dictionary
from assets.lineage import ASSETS


def page() -> str:
    return data_dictionary([*Lineage(ASSETS).published.values(), HELD_BACK])


if __name__ == "__main__":
    print(page(), end="")
