"""What can go wrong between text and samples, sorted by what the caller should do about it."""


class SpeechError(Exception):
    """The base of this package's errors. Every message is written for the user."""


class PlanError(SpeechError):
    """A plan is malformed, on any host. The message names the field."""


class ModelError(SpeechError):
    """This host cannot open a model, an engine or a runtime. Another host might."""


class MissingPackageError(ModelError):
    """The model needs a package that this host lacks, or a newer one."""

    def __init__(self, problem: str, pip_arguments: str) -> None:
        self.problem = problem
        self.remedy = f"run `pip install {pip_arguments}` in speechqueue's environment"
        super().__init__(f"{problem}; {self.remedy}")


class RefusalError(SpeechError):
    """The guard found too little memory. Nothing was loaded, and later there may be room."""


class SegmentError(SpeechError):
    """This segment cannot be rendered, and trying again would not help."""


class EngineRunError(SpeechError):
    """The runtime failed while it ran. Another try may work."""


class EngineCheckError(SpeechError):
    """An engine's audio fell below the floor for its precision, so it cannot be trusted."""
