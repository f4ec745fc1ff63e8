"""From users' files to requests. Start reading at `inputs.read_inputs`."""

from speechqueue.jobs.inputs.lexicons import read_lexicon
from speechqueue.jobs.inputs.manifest import Manifest
from speechqueue.jobs.inputs.options import ReadOptions
from speechqueue.jobs.inputs.reader import Input, Upload, read_inputs

__all__ = ["Input", "Manifest", "ReadOptions", "Upload", "read_inputs", "read_lexicon"]
