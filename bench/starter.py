"""`bench init`: a small working suite and plug-in to start from."""

from pathlib import Path

from .core import BadInput

TEMPLATES = Path(__file__).with_name("templates")
FILES = ("suite.yaml", "my_method.py")


def write_starter(folder: Path) -> list[Path]:
    """Write the starter's files in `folder`, the suite first. If any of them exists, write none."""
    paths = [folder / name for name in FILES]
    if taken := [path for path in paths if path.exists() or path.is_symlink()]:
        raise BadInput(f"{taken[0]} already exists; name another folder, as in `bench init my-study`")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            with path.open("xb") as file:
                file.write((TEMPLATES / path.name).read_bytes())
    except OSError as error:
        raise BadInput(f"cannot write the starter in {folder}: {error.strerror}") from error
    return paths
