# Prometheus alert rules for `speechqueue serve`, scraped as the job "speechqueue".
# The thresholds are starting points: set them from your own fleet's Engines page.
groups:
  - name: speechqueue
    rules:
      - alert: SpeechQueueDown
        expr: up{job="speechqueue"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The server does not answer, or cannot reach its database.

      - alert: SpeechQueueJobsCannotRun
        expr: speechqueue_waiting_jobs{cause=~"no_worker|obstacle|broker"} > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} jobs cannot run ({{ $labels.cause }}). The overview says why."

      - alert: SpeechQueueFallingBehind
        expr: speechqueue_oldest_job_age_seconds > 6 * 3600
        labels: { severity: warning }
        annotations:
          summary: "A job has waited for {{ $value | humanizeDuration }}."

      - alert: SpeechQueueJobsFailing
        expr: increase(speechqueue_job_failures_total[15m]) > 5
        labels: { severity: warning }
        annotations:
          summary: 'About {{ $value | printf "%.0f" }} jobs failed in 15 minutes.'

      # A lost worker stays listed for a week, so only a rise is news.
      - alert: SpeechQueueWorkerLost
        expr: speechqueue_workers{state="lost"} > min_over_time(speechqueue_workers{state="lost"}[1h])
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A worker died or fell silent in the last hour, and has not come back.

      - alert: SpeechQueueGuardRefusing
        expr: speechqueue_guard_refusals > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.worker }} lacks the memory for queued work."

      - alert: SpeechQueueWorkerBlocked
        expr: speechqueue_obstacles{kind=~"model|database"} > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.worker }} cannot run queued work ({{ $labels.kind }}). The Workers page says why."

      - alert: SpeechQueueEngineOutOfService
        expr: speechqueue_engines_out_of_service > 0
        labels: { severity: critical }
        annotations:
          summary: "An engine on {{ $labels.worker }} failed its check against the CPU decoder."

      - alert: SpeechQueueEngineSlow
        expr: >
          rate(speechqueue_render_seconds_total[15m]) / rate(speechqueue_audio_seconds_total[15m])
          > 2 * rate(speechqueue_render_seconds_total[1d]) / rate(speechqueue_audio_seconds_total[1d])
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.voice }} on {{ $labels.worker }} takes over twice its usual time."

      - alert: SpeechQueueSnrLow
        expr: increase(speechqueue_snr_db_bucket{le="30.0"}[30m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.voice }} on {{ $labels.worker }} measured 30 dB or less."

      - alert: SpeechQueueWebhookFailing
        expr: speechqueue_webhook_events{state="failing"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} events are not reaching {{ $labels.webhook }}. The overview says why."

      # An event that is given up stays listed for days, so only a rise is news.
      - alert: SpeechQueueWebhookGivenUp
        expr: >
          speechqueue_webhook_events{state="given_up"}
          > min_over_time(speechqueue_webhook_events{state="given_up"}[1h])
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.webhook }} will never hear of a batch's end: it failed for a day."
