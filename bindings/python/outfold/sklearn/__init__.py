"""scikit-learn's estimators as steps of a search, and a stand-in for its grid search."""

from ._search import OutfoldSearchCV

__all__ = ["OutfoldSearchCV"]
