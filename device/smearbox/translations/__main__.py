import click

from smearbox.translations import LANGUAGES
from smearbox.translations.catalogue import SOURCE_LANGUAGE, catalogue_path
from smearbox.translations.extraction import marked_messages, refresh


@click.command()
def main() -> None:
    """Refresh the catalogues from the source."""
    messages = marked_messages()
    for language in sorted(LANGUAGES.keys() - {SOURCE_LANGUAGE}):
        click.echo(f"{catalogue_path(language)}: {refresh(language, messages)} to translate")


if __name__ == "__main__":
    main()
