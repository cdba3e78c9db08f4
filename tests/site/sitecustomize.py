"""Make svkit's deprecation warnings errors in every process that has this directory on PYTHONPATH.

PYTHONWARNINGS cannot do that, since it matches only whole module names before Python 3.15.
"""

import warnings

for category in (DeprecationWarning, PendingDeprecationWarning, FutureWarning):
    warnings.filterwarnings("error", category=category, module=r"svkit\b")
