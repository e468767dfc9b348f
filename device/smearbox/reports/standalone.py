"""What the pages that stand alone share: one HTML file with its style and plots inside, no script, nothing to fetch."""

from functools import partial
from pathlib import Path

from babel.numbers import format_decimal, format_percent
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from smearbox.translations.catalogue import translations_for


def page_environment(templates: Path, language: str) -> Environment:
    """For the templates of this folder, which may use standalone.css and the macros of shares.html."""
    environment = Environment(
        loader=FileSystemLoader([templates, Path(__file__).with_name("templates")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.i18n"],
    )
    environment.install_gettext_translations(translations_for(language), newstyle=True)  # type: ignore[attr-defined]
    environment.filters |= {
        "number": partial(format_decimal, locale=language),
        "percent": partial(format_percent, locale=language),
    }
    return environment
