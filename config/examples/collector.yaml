# A stock Collector config. The lines marked "added" switch the detector on.
# Put it in a folder that "spanwatch init" has written, which holds the key and the signed policy.

trust: # added
  keys: { policy: keys/policy.pub } # added

extensions:
  health_check:
    endpoint: localhost:${env:HEALTH_PORT:-13133}

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: localhost:${env:GRPC_PORT:-4317}
      http:
        endpoint: localhost:${env:HTTP_PORT:-4318}
  findings: # added

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 512
  batch:
  output_rules: { policy: policies/output-rules.json } # added

exporters:
  otlphttp:
    endpoint: ${env:BACKEND_URL:-http://localhost:14318}
    retry_on_failure:
      max_elapsed_time: 300s
  debug:

service:
  extensions: [health_check]
  telemetry:
    logs:
      level: info
  pipelines:
    traces:
      receivers: [otlp]
      processors:
        - memory_limiter
        - output_rules # added
        - batch
      exporters: [otlphttp]
    logs:
      receivers: [otlp]
      processors:
        - memory_limiter
        - output_rules # added
        - batch
      exporters: [otlphttp]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlphttp]
    logs/siem: { receivers: [findings], exporters: [otlphttp, debug] } # added
