"""Find every marked message in the source, and bring the catalogues in step with them."""

from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_dir
from babel.messages.pofile import write_po

from smearbox.translations.catalogue import catalogue_path, read_catalogue

_PACKAGE = Path(__file__).parent.parent
_METHODS = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]
_KEYWORDS = {**DEFAULT_KEYWORDS, "lazy_gettext": None}


def marked_messages() -> Catalog:
    messages = Catalog()
    found = extract_from_dir(_PACKAGE, _METHODS, {"**.html": {"silent": "false"}}, _KEYWORDS)
    for _file, _line, message, _comments, context in found:
        messages.add(message, context=context)
    return messages


def refresh(language: str, messages: Catalog) -> int:
    """Add the new messages to a catalogue and drop the unused ones. Returns how many lack a translation."""
    catalogue = read_catalogue(language)
    catalogue.update(messages, no_fuzzy_matching=True, update_creation_date=False)
    with catalogue_path(language).open("wb") as file:
        write_po(file, catalogue, width=120, sort_output=True, ignore_obsolete=True)
    return sum(not message.string or (message.pluralizable and not all(message.string)) for message in catalogue)
