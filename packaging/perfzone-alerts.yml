# SPDX-License-Identifier: MIT
# Example alerts for Prometheus. They expect the job's name to be "perfzone"; see docs/prometheus.md.
groups:
  - name: perfzone
    rules:
      # Change the zone and the limit to your own.
      - alert: PerfzoneZoneIsSlow
        expr: >
          histogram_quantile(0.99, sum by (app, build, zone, le) (
            rate(perfzone_zone_duration_seconds_bucket{zone="request"}[5m]))) > 0.1
        for: 5m
        annotations:
          summary: "p99 of {{ $labels.zone }} in {{ $labels.app }} {{ $labels.build }} is {{ $value | humanizeDuration }}"
      - alert: PerfzoneIsNotCollecting
        expr: up{job="perfzone"} == 0 or perfzone_collecting == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} is down or turns programs away"
      - alert: PerfzoneLosesEvents
        expr: increase(perfzone_lost_events_total[10m]) > 0
        annotations:
          summary: "Programs that send to {{ $labels.instance }} drop events, so counts are too low"
      - alert: PerfzoneHasTooManySeries
        expr: increase(perfzone_zone_duration_seconds_count{zone="(over the limit)"}[10m]) > 0
        annotations:
          summary: "Some zones have no histogram on {{ $labels.instance }}; raise --max-series"
      - alert: PerfzoneShippingIsBehind
        expr: time() - perfzone_shipped_timestamp_seconds > 300
        for: 5m
        annotations:
          summary: "ClickHouse lacks the latest calls of {{ $labels.instance }}"
      - alert: PerfzoneCertificateExpiresSoon
        expr: perfzone_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        annotations:
          summary: "The certificate of {{ $labels.instance }} has less than a week left"
