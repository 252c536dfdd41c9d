"""One training of the demand model, and the ladder that shows whether its modes help each other."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pyarrow as pa

from arterial.city.models import LADDER, Demand
from arterial.demand.issuing import backtests
from arterial.demand.joint import Joint
from arterial.demand.task import Demanding, taught
from arterial.evaluation import metrics
from arterial.evaluation.contest import Contest
from arterial.evaluation.training import evaluation_rows
from arterial.evaluation.versions import Versions
from arterial.features.boardings import Boardings
from arterial.features.origins import source_of
from arterial.features.panel import Panel
from arterial.lake.models import ModelStore
from arterial.lake.steps import Made
from arterial.tables.declaration import Table
from arterial.tables.demand import DEMAND_FORECASTS, DEMAND_LADDER, MIN_PICKUPS
from arterial.tables.models import MODELS

_LADDER_ROWS = 250_000


def train_demand(parts: Table, versions: Versions, boardings: Boardings, options: Demand, models: ModelStore) -> Made:
    task = Demanding()
    if (panel := boardings.to_learn_from()) and panel.value_count:
        versions, result = versions.trained(task, panel, options, boardings.test_from)
        yield from evaluation_rows(task, result)
        rows = backtests(result.tested, versions.model_id, boardings, panel, result.split.test_from)
        yield from ((DEMAND_FORECASTS, one) for one in rows)
    elif boardings.days:
        versions = versions.skipped(task.name, "There are no boardings before `test_from`.")
    else:
        reason = f"No station has boardings, and no cell has had {MIN_PICKUPS} pick-ups by `occupied` or `trip_id`."
        versions = versions.skipped(task.name, reason)
    yield MODELS, versions.rows()
    yield from models.rows(parts, versions)


def ladder_rows(
    panel: Panel, test_from: int | None, options: Demand, switches: str = "+features"
) -> Iterator[pa.Table]:
    """Each rung forecasts the next slot, as in the paper. No feature tells of another mode, so only its wiring can."""
    task, budget = Demanding(shares=(1,)), {"max_steps": options.ladder_steps}
    options = options.model_copy(update=budget | {"max_rows": min(options.max_rows, _LADDER_ROWS)})
    if not (periods := Contest(task, panel, task.split(panel, test_from), options).periods()):
        return
    lessons, validation, test = periods
    assert test.whole
    modes, truth = test.whole.modes[test.series], test.target * test.level[:, None]
    if len(np.unique(test.whole.modes[lessons.series])) < 2:
        return
    lessons = taught(lessons.with_names([name for name in lessons.names if source_of(name) != "other_modes"]))
    for rung, seed in product(LADDER, range(options.seed, options.seed + options.ladder_seeds)):
        model = Joint.fit(rung + switches, lessons, validation, options.model_copy(update={"seed": seed}), stops=False)
        estimate, rows = test.in_units(model.predict(test)), []
        for mode in np.unique(modes):
            mae, row_count = metrics.mae(truth[modes == mode], estimate[modes == mode])
            labels = {"mode": test.whole.mode_names[mode], "is_dense": bool(mode == 0), "rung": rung, "seed": seed}
            rows.append(labels | {"mae": mae, "row_count": row_count})
        yield pa.Table.from_pylist(rows, DEMAND_LADDER.schema)
