# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
rule_files:
  - ../../admin/alerts.yml

tests:
  - name: a healthy host with refused connects raises no alert
    interval: 1m
    input_series:
      - {series: 'hawser_cm_failures_total{reason="peer_no_listener"}', values: 0+100x30}
      - {series: 'hawser_cm_failures_total{reason="req_timeout"}', values: 5x30}
      - {series: 'hawser_cm_peer_losses_total{dev="d",peer="lid:2"}', values: 0+1x30}
      - {series: 'hawser_cm_connect_seconds_bucket{direction="out",le="0.008192"}', values: 0+99x30}
      - {series: 'hawser_cm_connect_seconds_bucket{direction="out",le="2.097152"}', values: 0+100x30}
      - {series: 'hawser_cm_connect_seconds_bucket{direction="out",le="+Inf"}', values: 0+100x30}
      - {series: 'node_textfile_mtime_seconds{file="/a/hawser.prom"}', values: 0+60x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'hawser_cm_failures_total{reason="req_timeout"}', values: 0x25 1x5}
      - {series: 'hawser_cm_failures_total{reason="send_stalled"}', values: 0x25 1x5}
      - {series: 'hawser_cm_failures_total{reason="pending_limit"}', values: 0x25 1x5}
      - {series: 'hawser_cm_peer_losses_total{dev="d",peer="lid:2"}', values: 0+5x30}
      - {series: 'hawser_cm_connect_seconds_bucket{direction="out",le="0.008192"}', values: 0+50x30}
      - {series: 'hawser_cm_connect_seconds_bucket{direction="out",le="2.097152"}', values: 0+100x30}
      - {series: 'hawser_cm_connect_seconds_bucket{direction="out",le="+Inf"}', values: 0+100x30}
      - {series: 'node_textfile_mtime_seconds{file="/a/hawser.prom"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="HawserPeerUnreachable"}', value: 1}
          - {labels: '{alertname="HawserAdapterFailing"}', value: 1}
          - {labels: '{alertname="HawserLimitReached"}', value: 1}
          - {labels: '{alertname="HawserPeerLosingMessages"}', value: 1}
          - {labels: '{alertname="HawserSlowConnects"}', value: 1}
          - {labels: '{alertname="HawserStatsStale"}', value: 1}
