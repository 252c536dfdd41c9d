"""The learners that every task shares, and the one trainer."""

import os

# By default the threads of torch and LightGBM spin while they wait, which makes training tens of times slower whenever
# anything else wants a core. OpenMP reads this when it is first loaded.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
