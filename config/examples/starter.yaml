# A spanwatch deployment. Paths are relative to this file.

trust:
  keys:
    policy: keys/policy.pub # a policy loads only if this key has signed it

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: localhost:4317
      http:
        endpoint: localhost:4318
  findings: # results as a source: events in a logs pipeline, child spans in a traces pipeline

processors:
  output_rules:
    # After an edit: spanwatch policy sign --key keys/policy.key policies/output-rules.json
    policy: policies/output-rules.json

exporters:
  # Your telemetry goes to this file until you name your backend in its place, for example:
  #   otlp_http:
  #     endpoint: https://otlp.example.com:4318
  file/telemetry:
    path: telemetry.jsonl
    rotation: { max_megabytes: 100, max_backups: 9 }
  file:
    path: findings.jsonl
  console:

service:
  data_dir: data
  # admin:
  #   endpoint: localhost:13133 # /healthz, /readyz and /metrics
  pipelines:
    traces:
      receivers: [otlp, findings]
      processors: [output_rules]
      exporters: [file/telemetry]
    logs:
      receivers: [otlp]
      processors: [output_rules]
      exporters: [file/telemetry]
    metrics:
      receivers: [otlp]
      exporters: [file/telemetry]
    logs/siem:
      receivers: [findings]
      exporters: [file, console]
