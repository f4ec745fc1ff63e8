"""EPUB, HTML, DOCX and Markdown, read as a reader sees the page.

Each format becomes a tree of HTML elements, from which `paragraphs` takes what is read aloud.
"""
