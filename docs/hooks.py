"""Lets one Markdown source serve both a repository's viewer and MkDocs."""

import re


def on_page_content(html, **_):
    """GitHub's tables need a backslash before a bar in code, which MkDocs would print."""
    return re.sub(r"<table>.*?</table>", lambda table: table[0].replace(r"\|", "|"), html, flags=re.S)
