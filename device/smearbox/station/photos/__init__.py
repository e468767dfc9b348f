"""Pictures that come as files, from a phone or from a folder."""
