# For Prometheus's `rule_files`. docs/long-jobs.md describes the metrics.
groups:
  - name: leakline
    rules:
      - alert: LeakWillFillMemory
        # A cache that is still filling looks like a leak for a while, hence the wait. A minor leak never fires it.
        expr: leakline_memory_full_in_seconds < 24 * 3600 and ignoring (memory, severity) leakline_severity{severity="serious"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "A leak on {{ $labels.instance }} fills the {{ $labels.memory }} memory in {{ $value | humanizeDuration }}"
          description: "Run `leakline report` on the program's recording to see whose code it is."
