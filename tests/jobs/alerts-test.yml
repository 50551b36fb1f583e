rule_files: [../../contrib/leakline-alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'leakline_memory_full_in_seconds{instance="fast", memory="cuda:0"}', values: "7200x30" }
      - { series: 'leakline_memory_full_in_seconds{instance="fast", memory="host"}', values: "900000x30" }
      - { series: 'leakline_severity{instance="fast", severity="serious"}', values: "1x30" }
      - { series: 'leakline_memory_full_in_seconds{instance="cache", memory="host"}', values: "600x10 stale" }
      - { series: 'leakline_severity{instance="cache", severity="serious"}', values: "1x10 0x19" }
      - { series: 'leakline_memory_full_in_seconds{instance="excused", memory="host"}', values: "600x30" }
      - { series: 'leakline_severity{instance="excused", severity="serious"}', values: "0x30" }
      - { series: 'leakline_memory_full_in_seconds{instance="minor", memory="host"}', values: "600x30" }
      - { series: 'leakline_verdict{instance="minor", verdict="leak"}', values: "1x30" }
      - { series: 'leakline_severity{instance="minor", severity="serious"}', values: "0x30" }
      - { series: 'leakline_severity{instance="minor", severity="minor"}', values: "1x30" }
    alert_rule_test:
      - { eval_time: 10m, alertname: LeakWillFillMemory, exp_alerts: [] }
      - eval_time: 20m
        alertname: LeakWillFillMemory
        exp_alerts:
          - exp_labels: { severity: warning, instance: fast, memory: "cuda:0" }
            exp_annotations:
              summary: A leak on fast fills the cuda:0 memory in 2h 0m 0s
              description: "Run `leakline report` on the program's recording to see whose code it is."
