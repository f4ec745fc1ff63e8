"""One claimed segment, translated for the speech code and back for storage."""

from dataclasses import replace

from speechqueue.speech.records import ReferenceClip, Rendering, Utterance
from speechqueue.speech.route import Route
from speechqueue.storage.queue.claims import Claim, Segment
from speechqueue.storage.queue.clips import NewClip, StoredClip
from speechqueue.storage.queue.commits import Cost, Rendered
from speechqueue.workers.keys import clip_key, engine_of
from speechqueue.workers.scheduling import Candidate

_SPOKEN_SETTINGS = ("speaker", "language", "greedy", "verify", "reference")


class ClaimedSegment:
    def __init__(
        self,
        segment: Segment,
        claim: Claim,
        candidate: Candidate,
        route: Route,
        clone: ReferenceClip | None,
    ) -> None:
        settings = segment.settings
        self.id, self.claim = segment.id, claim
        self.lane, self.plan = candidate.lane, candidate.plan_name
        self._route = route
        spoken = {name: settings[name] for name in _SPOKEN_SETTINGS if name in settings}
        self.utterance = Utterance(
            segment.spoken, segment.seed, segment.speed, clone=clone, **spoken
        )
        self.key = clip_key(route, self.utterance, plan_named=self.lane.plan is not None)
        self.may_reuse = not settings.get("no_reuse")
        self.shares_frames = bool(settings.get("shared_frames"))
        self._min_snr_db: float | None = settings.get("min_snr_db")

    def accepts(self, clip: StoredClip) -> bool:
        """Whether a stored clip with this segment's key is good enough for it."""
        reference = self.utterance.reference or self._route.decode_function
        if clip.snr_db is None or clip.snr_reference != reference:
            return self.utterance.verify != "all"
        return not self._falls_short(clip.snr_db)

    def outcome(
        self,
        rendering: Rendering,
        *,
        load_seconds: float,
        estimated_bytes: int,
        peak_rss_bytes: int,
    ) -> Rendered:
        cost = Cost(
            estimated_bytes,
            peak_rss_bytes,
            load_seconds,
            rendering.acoustic_seconds,
            rendering.decoder_seconds,
            rendering.decoder_steps,
            rendering.first_audio_seconds,
            rendering.wall_seconds,
        )
        clip = self._clip(rendering)
        if clip.snr_db is not None and self._falls_short(clip.snr_db):
            return Rendered(
                clip,
                cost,
                f"SNR {clip.snr_db:.1f} dB is below the {self._min_snr_db:g} dB asked for",
            )
        return Rendered(clip, cost)

    def _falls_short(self, snr_db: float) -> bool:
        return self._min_snr_db is not None and snr_db < self._min_snr_db

    def _clip(self, rendering: Rendering) -> NewClip:
        route, fidelity = self._route, rendering.fidelity
        clip = NewClip(
            key=self.key,
            pcm=rendering.pcm,
            sample_rate=rendering.sample_rate,
            seed=rendering.seed,
            engine=engine_of(route),
            engine_checked=rendering.engine_checked,
            impl=route.impl,
            decode_function=route.decode_function,
            precision=route.precision,
            model_digest=route.model_digest,
            engine_digests=route.engine_digests,
            runtime_versions=dict(rendering.runtime_versions),
            warnings=rendering.warnings,
            word_spans=rendering.word_spans,
        )
        if fidelity is None:
            return clip
        return replace(
            clip,
            snr_db=fidelity.snr_db,
            snr_reference=fidelity.reference,
            signal_energy=fidelity.signal_energy,
            noise_energy=fidelity.noise_energy,
            max_sample_delta=fidelity.max_sample_delta,
        )
