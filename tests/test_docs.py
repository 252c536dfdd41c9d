import re
import tomllib
from pathlib import Path
from typing import get_args

from arterial.city import models
from arterial.city.options import Section
from arterial.city.settings import City
from assets.dictionary import page
from assets.lineage import CLEANERS

ROOT = Path(__file__).parents[1]


def test_the_data_dictionary_is_current():
    assert (ROOT / "docs/tables.md").read_text() == page(), "run `make docs`"


def test_every_setting_is_documented():
    def names(kind):
        for inner in get_args(kind):
            yield from names(inner)
        if isinstance(kind, type) and issubclass(kind, Section):
            for name, field in kind.model_fields.items():
                yield from (name, *names(field.annotation))

    text = "".join(path.read_text() for path in [ROOT / "docs/settings.md", *ROOT.glob("docs/sources/*.md")])
    assert [name for name in names(City) if not re.search(rf"\b{name}\b", text)] == []


def test_the_readmes_settings_are_valid():
    (settings,) = re.findall(r"```toml\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    assert City.model_validate(tomllib.loads(settings)).gps


def test_the_manuals_models_are_valid():
    text = "".join((ROOT / "docs" / name).read_text() for name in ("models.md", "demand.md"))
    settings = "".join(re.findall(r"```toml\n(.*?)```", text, re.S))
    assert City.model_validate(tomllib.loads(f'name = "x"\ntimezone = "UTC"\nroads.path = "x"\n{settings}'))
    assert [
        name
        for name in (*models.IN_TIME, *models.IN_SPACE, *models.PRESETS, *models.FUSIONS, *models.HEADS, *models.LADDER)
        if f"`{name}`" not in text
    ] == []


def test_links_between_pages_lead_somewhere():
    for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", path.read_text()):
            assert (path.parent / target).exists(), (path, target)


def test_every_sources_example_is_valid_and_its_rules_are_documented():
    pages = [path.read_text() for path in ROOT.glob("docs/sources/*.md")]
    examples = "".join(example for page in pages for example in re.findall(r"```toml\n(.*?)```", page, re.S))
    city = City.model_validate(tomllib.loads(f'name = "x"\ntimezone = "UTC"\nroads.path = "x"\n{examples}'))
    text = "".join([*pages, (ROOT / "docs/files.md").read_text()])
    for cleaner in CLEANERS:
        assert cleaner.source.entries(city)
        assert [
            r.name for r in cleaner(city).rules if not re.search(rf"`({r.name}|{r.name.split('_')[0]}_\*)`", text)
        ] == []
