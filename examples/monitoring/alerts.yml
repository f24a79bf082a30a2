# Prometheus alert rules for Docket. List this file under rule_files.
groups:
  - name: docket
    rules:
      - alert: DocketSaveStuck
        expr: >-
          max(docket_staged_oldest_seconds) > 10
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            A save has been staged for over 10 s. See "A stuck save" in docs/operations.md.
      - alert: DocketCallsFailing
        expr: >-
          sum(rate(docket_call_seconds_count{code=~"Internal|Unavailable"}[5m])) / sum(rate(docket_call_seconds_count[5m])) > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: >-
            Over 1% of calls fail by the fault of the store. /readyz and the log name the cause.
      - alert: DocketDataLoss
        expr: >-
          sum(docket_call_seconds_count{code="DataLoss"}) > (sum(docket_call_seconds_count{code="DataLoss"} offset 15m) or vector(0))
        labels:
          severity: critical
        annotations:
          summary: >-
            A read has met damaged bytes. docket fsck names their documents.
      - alert: DocketOverloaded
        expr: >-
          sum by (instance, limit) (rate(docket_limit_refusals_total[5m])) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} refuses calls at its limit on {{ $labels.limit }}.
      - alert: DocketPoolExhausted
        expr: >-
          rate(docket_pool_wait_seconds_total[5m]) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            Calls on {{ $labels.instance }} wait for Postgres connections.
      - alert: DocketSearchLagging
        expr: >-
          max(docket_search_lag_seconds) > 60
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            The search index is over a minute behind. Check that a worker is running.
      - alert: DocketDeletionStalled
        expr: >-
          max(min_over_time(docket_doomed_objects[1h])) > 0 and max(delta(docket_doomed_objects[1h])) >= 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: >-
            Objects that are marked for deletion are not being deleted.
      - alert: DocketAuthenticationFailures
        expr: >-
          sum(rate(docket_authentication_failures_total[5m])) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            More than one authentication a second fails. The log has the remote addresses.
