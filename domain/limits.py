"""The stated limits of a submission. Input past one is refused by name, before any work."""

MAX_JOB_CHARACTERS = 2_000_000
MAX_SUBMISSION_JOBS = 200_000
MAX_SUBMISSION_BYTES = 256 * 1024 * 1024
MAX_PAUSE_SECONDS = 60
MAX_RECORDING_SECONDS = 60
MAX_STYLE_PROMPT_BYTES = 4096
"""A description and instructions together, in UTF-8, since tokens follow bytes in any script."""
MAX_TABLE_COLUMNS = 16_384
"""As in Excel and LibreOffice. In JSON, the keys of one object."""
MAX_TABLE_ROWS = 220_000
"""In one file, that hold something: a submission's jobs, and room for rows that are skipped."""
MAX_WORKBOOK_CELLS = 3_000_000
"""The empty ones count, as far as the widest row of their sheet."""
MAX_WORKBOOK_TAGS = 12_000_000
"""In the XML that is read. A cell takes about four, and an empty one with a border takes one."""
MAX_JSON_VALUES = 5_000_000
"""In one file, at any depth."""
MAX_RECORD_BYTES = 16 * 1024 * 1024
"""One cell's XML, or one JSON object: room for the longest job, written in escapes."""
MAX_PAGE_BYTES = 32 * 1024 * 1024
"""An HTML file, or one of the files inside an EPUB or DOCX, unpacked."""
MAX_PAGE_TAGS = 1_000_000
MAX_COVER_BYTES = 15 * 1024 * 1024
"""A FLAC file's picture must fit in 16 MB, with its header."""
MIN_EXPIRY_SECONDS = 60
"""Whoever waits for a batch needs time to see that it has ended, and to fetch it."""

MAX_TAKE = 1000
"""The highest number that a person may give a take."""
MAX_PROBLEMS = 1000
"""How many of a submission's bad rows its error lists."""
