"""EPUB, HTML, DOCX and Markdown, read as a reader sees the page.

Each format becomes a tree of HTML elements, from which `PageReader` takes what is read aloud.
"""
