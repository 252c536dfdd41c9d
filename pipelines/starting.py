"""What `arterial init` and `arterial check` print."""

import shlex
import textwrap
from collections import Counter
from pathlib import Path

from arterial.city.settings import SETTINGS_FILE, City
from arterial.errors import SettingsError
from assets.lineage import SOURCES, UNTIMED, city_lineage, city_sources

_MARKS = {"ok": "ok", "question": "?", "problem": "WRONG", "settings": "WRONG"}


def write_settings(folder: Path, *, to_screen: bool) -> None:
    from arterial.onboarding.drafts import ASK
    from arterial.onboarding.settings_file import draft_settings

    folder = folder.resolve()
    if not folder.is_dir():
        raise SettingsError(f"There is no folder {folder}. Name the one that holds your files.")
    if (path := folder / SETTINGS_FILE).exists() and not to_screen:
        raise SettingsError(f"{path} exists, and is yours. To see what would be written today, add --print.")
    written = draft_settings(folder, {source.name: source for source in (*SOURCES, *UNTIMED)})
    if to_screen:
        print(written.text, end="")
        return
    with path.open("x", encoding="utf-8") as file:
        file.write(written.text)
    print(f"Wrote {path}.\n")
    for draft in written.drafts:
        print(
            f"  {draft.source:<16}{draft.options['path']}"
            + (f", at the sites in {draft.sites.options['path']}" if draft.sites else "")
        )
    if written.unknown:
        print(f"\nNot recognised: {', '.join(written.unknown[:5])}{', ...' * (len(written.unknown) > 5)}")
    if count := written.text.count(f"# {ASK}"):
        print(f"\nThe files do not tell everything. Questions marked {ASK[:-1]} in {SETTINGS_FILE}: {count}.")
    print(f"\nNext  arterial check {shlex.quote(str(folder))}")


def print_check(city: City) -> int:
    """Returns the exit status."""
    from arterial.onboarding.checking import check_city

    lineage, kinds = city_lineage(city), Counter[str]()
    print(f"{city.name}: the settings are well formed. From a sample of each file:\n")
    for finding in check_city(city, lineage, city_sources(city)):
        kinds[finding.kind] += 1
        lines = [
            line
            for part in finding.message.splitlines()
            for line in textwrap.wrap(part, 88, break_long_words=False, break_on_hyphens=False)
        ]
        print(f"  {_MARKS[finding.kind]:<6}{finding.subject:<22}" + f"\n{'':30}".join(lines), flush=True)
    if wrong := kinds["problem"] + kinds["settings"]:
        print(f"\nTo mend: {wrong}. Then check again.")
        return 2 if kinds["settings"] else 1
    look = " Look at the lines marked ?." * bool(kinds["question"])
    print(f"\nNothing is wrong.{look}\nNext  arterial run {shlex.quote(str(city.folder))}")
    return 0
