"""Reading text files."""

import json
from pathlib import Path
from typing import Any

from sources.errors import InputError

MAX_BYTES = 512 * 2**20


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path}: larger than {max_bytes >> 10:,} KiB; shorten it")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: not UTF-8 text, at line {line}; save it as UTF-8") from error


def read_lines(path: Path) -> list[tuple[str, str]]:
    """Each line that is not blank, stripped, after its place as a message would give it."""
    lines = enumerate(read_text(path).split("\n"), start=1)
    return [(f"{path}, line {number}", line.strip()) for number, line in lines if line.strip()]


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg}); fix it") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: too deeply nested, or too long a number, for labels") from error
