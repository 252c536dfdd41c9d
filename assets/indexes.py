"""What the congestion index stands on. The index itself is a set of views."""

from arterial.city.settings import City
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.network.files import layer_state
from arterial.tables.congestion import AREA_LINKS, AREAS, CONGESTION_GRADES, FREE_FLOW_SPEEDS
from arterial.tables.questions import VIEWS
from assets.declare import asset


@asset(
    AREAS,
    also=[AREA_LINKS, CONGESTION_GRADES],
    settings=lambda city: (city.name, city.districts, city.corridors, city.congestion.grades),
    files=lambda city, _: layer_state(city, city.districts),
)
def areas(links: Stored, banned_turns: Stored | None, city: City) -> Made:
    from arterial.speeds.areas import find_areas

    return find_areas(city, links, banned_turns)


@asset(
    FREE_FLOW_SPEEDS, also=VIEWS, after=["areas"], settings=lambda city: city.congestion.model_dump(exclude={"grades"})
)
def free_flow_speeds(observed_speeds: Stored, links: Stored, previous: Stored | None, city: City, sql: Sql) -> Made:
    from arterial.speeds.free_flow import free_flow

    yield FREE_FLOW_SPEEDS, free_flow(observed_speeds, links, previous, city, sql)
