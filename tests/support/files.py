"""Users' files and finished tracks, made small, and FFmpeg as the judge of what is exported."""

import hashlib
import io
import json
import re
import subprocess
import zipfile

import numpy as np
import openpyxl

from speechqueue.domain.clips import Clip, Track
from speechqueue.domain.segments import Segment
from speechqueue.jobs.inputs.files import Upload
from speechqueue.jobs.inputs.options import ReadOptions
from speechqueue.jobs.inputs.reader import read_inputs

RATE = 22_050


def read(name, content, language=None, **options):
    data = content.encode() if isinstance(content, str) else content
    return read_inputs(Upload(name, data), ReadOptions(**options), lambda _: language)


def jobs(manifest):
    """Each request as the fields that its row set. The manifest must have no problems."""
    assert manifest.problems == []
    dumped = (request.model_dump(exclude_unset=True) for request in manifest.requests)
    return [
        {name: value for name, value in job.items() if value not in ({}, None)} for job in dumped
    ]


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def xlsx(edit=None, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(workbook)
    data = io.BytesIO()
    workbook.save(data)
    return data.getvalue()


def epub(pages, *, nav=None, ncx=None, cover=None, asides=(), more=None, **parts):
    """`pages` maps file names to bodies, in reading order. `nav` and `ncx` hold the entries.

    `parts` may add markup to each page's `head`, and to the `metadata`, `guide` and `landmarks`.
    """
    files = {name: xhtml(body, parts.get("head", "")) for name, body in pages.items()}
    items = dict.fromkeys(pages, 'media-type="application/xhtml+xml"')
    if nav:
        landmarks = f'<nav epub:type="landmarks" hidden="">{parts.get("landmarks", "")}</nav>'
        files["nav.xhtml"] = xhtml(f'<nav epub:type="toc"><ol>{nav}</ol></nav>{landmarks}')
        items["nav.xhtml"] = 'properties="nav"'
    if ncx:
        namespace = "http://www.daisy.org/z3986/2005/ncx/"
        files["toc.ncx"] = f'<ncx xmlns="{namespace}"><navMap>{ncx}</navMap></ncx>'
        items["toc.ncx"] = 'media-type="application/x-dtbncx+xml"'
    if cover:
        files["cover.png"] = cover
        items["cover.png"] = 'properties="cover-image"' if nav else ""
    manifest = "".join(
        f'<item id="{name}" href="{name.replace(" ", "%20")}" {kind}/>'
        for name, kind in items.items()
    )
    spine = "".join(
        f'<itemref idref="{name}" linear="{"no" if name in asides else "yes"}"/>' for name in pages
    )
    files["book.opf"] = f"""<package xmlns="http://www.idpf.org/2007/opf">
        <metadata xmlns:dc="http://purl.org/dc/elements/1.1/">
        <dc:title>The Ferry</dc:title><dc:creator>Anonymous</dc:creator>{parts.get("metadata", "")}
        {"" if nav else '<meta name="cover" content="cover.png"/>'}</metadata>
        <manifest>{manifest}</manifest><spine>{spine}</spine>
        <guide>{parts.get("guide", "")}</guide></package>"""
    container = """<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">
        <rootfiles><rootfile full-path="OPS/book.opf"/></rootfiles></container>"""
    inside = {f"OPS/{name}": content for name, content in files.items()}
    return zipped({"META-INF/container.xml": container, **inside, **(more or {})})


def xhtml(body, head=""):
    return f"""<?xml version="1.0" encoding="utf-8"?><!DOCTYPE html>
        <html xmlns="http://www.w3.org/1999/xhtml" xmlns:epub="http://www.idpf.org/2007/ops">
        <head><title>Not spoken</title><style>p {{ margin: 0 }}</style>{head}</head>
        <body>{body}</body></html>"""


def picture(codec="png"):
    source = ["-f", "lavfi", "-i", "color=teal:64x96", "-frames:v", "1"]
    return _run("ffmpeg", *source, "-c:v", codec, "-f", "image2pipe", "-").stdout


def voiced(seconds, rate=RATE, level=0.2):
    """PCM with what matters of speech here: a low pitch, syllables, and hiss above 4 kHz."""
    time = np.arange(round(seconds * rate)) / rate
    buzz = sum(np.sin(2 * np.pi * 110 * k * time + k * k) / k for k in range(1, 9))
    hiss = np.diff(np.random.default_rng(0).normal(0, 0.15, len(time) + 1))
    syllables = 0.65 + 0.35 * np.sin(2 * np.pi * 4 * time)
    return ((buzz + hiss) * syllables * level * 16_000).astype("<i2").tobytes()


def piece(pcm, text="Hello.", *, before=0, after=0, spoken=None, word_spans=None, marks=()):
    """A segment and its clip, once `track` gives the rate. The pauses are in samples."""
    return lambda rate: (
        Segment(text, spoken or text, 1.0, before / rate, after / rate, marks),
        Clip(pcm, rate, word_spans),
    )


def track(*pieces, id="a", title=None, rate=RATE, language=None):
    clips = [at_rate(rate) for at_rate in pieces]
    samples = sum(clip.samples + sum(segment.pauses(rate)) for segment, clip in clips)
    digest = hashlib.sha256(repr([hash(clip.pcm) for _, clip in clips]).encode()).hexdigest()
    return Track(id, title, rate, samples, digest, clips.__iter__, language)


def probe(path):
    shown = ["-show_streams", "-show_format", "-show_chapters", "-of", "json"]
    return json.loads(_run("ffprobe", *shown, *_input(path)).stdout)


def decoded(path, *filters):
    pcm = _run("ffmpeg", *_input(path), "-vn", *filters, "-f", "s16le", "-").stdout
    return np.frombuffer(pcm, "<i2")


def loudness(path, *filters):
    """Integrated loudness in LUFS, and true peak in dB."""
    meter = ",".join([*filters, "ebur128=peak=true"])
    log = _run("ffmpeg", *_input(path), "-vn", "-af", meter, "-f", "null", "-").stderr.decode()
    return tuple(float(re.findall(rf"\s{name}: +(\S+)", log)[-1]) for name in ("I", "Peak"))


def rms_db(path, *filters):
    meter = ",".join([*filters, "astats"])
    log = _run("ffmpeg", *_input(path), "-vn", "-af", meter, "-f", "null", "-").stderr.decode()
    return float(re.findall(r"RMS level dB: (\S+)", log)[-1])


def sound_span(path, threshold_db=-55):
    """The seconds before the first sound and after the last, by FFmpeg's `silencedetect`."""

    def lead(*filters):
        meter = ",".join([*filters, f"silencedetect={threshold_db}dB:0.1"])
        log = _run("ffmpeg", *_input(path), "-vn", "-af", meter, "-f", "null", "-").stderr.decode()
        return float(re.search(r"silence_duration: (\S+)", log)[1])

    return lead(), lead("areverse")


def packet_sizes(path):
    shown = ["-select_streams", "a", "-show_entries", "packet=size", "-of", "json"]
    packets = json.loads(_run("ffprobe", *shown, *_input(path)).stdout)["packets"]
    return {int(packet["size"]) for packet in packets}


def cover_of(path):
    copy = ["-an", "-c:v", "copy", "-f", "image2pipe", "-"]
    return _run("ffmpeg", *_input(path), *copy).stdout


def _input(path):
    raw = {".ulaw": "mulaw", ".alaw": "alaw", ".sln16": "s16le"}.get(path.suffix)
    rate = "16000" if raw == "s16le" else "8000"
    return [*(["-f", raw, "-sample_rate", rate] if raw else []), "-i", path]


def _run(*command):
    return subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
