"""`python -m functions` writes docs/functions.md."""

from .page import PAGE, text

PAGE.write_text(text())
