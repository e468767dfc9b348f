import re

import pytest

from smearbox.translations import LANGUAGES
from smearbox.translations.catalogue import SOURCE_LANGUAGE, read_catalogue
from smearbox.translations.extraction import marked_messages


@pytest.fixture(scope="module", params=sorted(LANGUAGES.keys() - {SOURCE_LANGUAGE}))
def messages(request):
    return [message for message in read_catalogue(request.param) if message.id]


@pytest.fixture(scope="module")
def marked():
    return {message.id for message in marked_messages() if message.id}


def forms(text):
    return (text,) if isinstance(text, str) else text


def placeholders(text):
    return sorted(re.findall(r"%\(\w+\)[sd]|%%?", text))


def test_a_catalogue_has_the_sources_messages_and_no_others(messages, marked):
    assert {message.id for message in messages} == marked, "run python -m smearbox.translations"


def test_every_message_is_translated_with_its_placeholders(messages):
    for message in messages:
        for source, translation in zip(forms(message.id), forms(message.string), strict=True):
            assert translation, source
            assert not message.fuzzy, source
            assert placeholders(translation) == placeholders(source)
