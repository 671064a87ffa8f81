"""Names that a user gives. They are safe in a topic, a file name and a page."""

import re
from typing import Annotated

from pydantic import AfterValidator


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,63}", text):
        raise ValueError("use up to 64 letters, digits, spaces, dots, dashes and underscores")
    return text


Name = Annotated[str, AfterValidator(_name)]
