import pytest


@pytest.fixture
def phone(phone):
    """One on which no script may fail, and nothing may break the content security policy."""
    errors = []
    phone.on("pageerror", lambda error: errors.append(error))
    phone.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
    phone.set_default_timeout(60_000)
    yield phone
    assert errors == []
