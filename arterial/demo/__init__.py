"""The demo city: central Helsinki's real streets, and four winter weeks of simulated traffic on them."""

from pathlib import Path

from arterial.errors import SettingsError

DEFAULT_FOLDER = Path("demo-city")
_NOTICE = "SIMULATED.txt"


def write_demo(folder: Path, *, day_count: int = 28) -> Path:
    """Write the files that a user would bring, unless they are there. `city.toml` comes last, to mark them complete."""
    is_demo = (folder / _NOTICE).exists()
    if not is_demo and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise SettingsError(f"{folder} is not empty, and is not a demo city. Name a new folder.")
    if not (folder / "city.toml").exists():
        from arterial.demo.files import write_files

        folder.mkdir(parents=True, exist_ok=True)
        (folder / _NOTICE).write_bytes(Path(__file__).with_name(_NOTICE).read_bytes())
        write_files(folder, day_count)
    return folder
