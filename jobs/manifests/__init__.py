"""From users' files to requests. Start reading at `inputs.read_inputs`."""

from speechqueue.jobs.manifests.inputs import Input, Upload, read_inputs
from speechqueue.jobs.manifests.lexicons import read_lexicon
from speechqueue.jobs.manifests.manifest import Manifest
from speechqueue.jobs.manifests.options import ReadOptions

__all__ = ["Input", "Manifest", "ReadOptions", "Upload", "read_inputs", "read_lexicon"]
