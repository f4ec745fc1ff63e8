"""From users' files to requests. Start reading at `inputs.read_inputs`."""

from speechqueue.jobs.manifests.inputs import read_inputs, read_upload
from speechqueue.jobs.manifests.lexicons import read_lexicon
from speechqueue.jobs.manifests.manifest import Manifest

__all__ = ["Manifest", "read_inputs", "read_lexicon", "read_upload"]
