"""What runs when: the definitions, the jobs and the command line."""

import gc

# Imports make many objects that last. Searching them for garbage as often as usual takes a tenth of the start-up.
gc.set_threshold(50_000)
